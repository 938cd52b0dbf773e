// The station's HTTP and WebSocket API, as docs/station.md describes it.
import { seconds } from "./common.js";

const SILENT = 1.5; // s without a state before the connection counts as lost
const REDIAL = 5; // s without a state before it is dialled afresh
const DRIFT = 1e-4; // s a state that the two clocks may drift apart
const token = location.hash.slice(1);
export const me = `browser ${crypto.getRandomValues(new Uint16Array(1))[0].toString(16).padStart(4, "0")}`;

export async function api(path, body, patience = 8) {
  const request = {
    headers: { Authorization: `Bearer ${token}`, "Covey-Operator": me },
    signal: AbortSignal.timeout(1000 * patience),
    ...(body && { method: "POST", body: body instanceof Blob ? body : JSON.stringify(body) }),
    keepalive: body?.command === "steer", // the last stop must outlive a closing tab
  };
  const response = await fetch(`/api/${path}`, request).catch(() => { throw new Error("the station does not answer"); });
  const reply = await response.json().catch(() => ({ error: `the station answered ${response.status}` }));
  if (reply.error) throw Object.assign(new Error(reply.error), reply);
  return reply;
}

export const address = (path) => `/api/${path}?${new URLSearchParams({ token })}`;

// Answers come by the stream. A request that waited for them could hold a connection that Hold needs.
export const send = (body, patience) => api("commands?wait=false", body, patience);

export class Stream {
  fleet = null;
  failure = "";
  #socket = null;
  #offset = Infinity; // the least that our clock has been ahead of the station's
  #sent = -Infinity; // when the newest state left the station, on our clock

  constructor(onState) {
    this.onState = onState;
    this.#dial();
  }

  // The age of the newest state, with any time that it spent in a queue on the way.
  get lag() { return seconds() - this.#sent; }
  get lost() { return !this.#socket || this.lag > SILENT; }

  async #dial() {
    try {
      this.fleet = await api("fleet", null, 3);
    } catch (error) {
      this.failure = error.message;
      setTimeout(() => this.#dial(), 1000);
      return;
    }
    const socket = new WebSocket(`ws://${location.host}/api/stream?${new URLSearchParams({ token, operator: me })}`);
    let watchdog = null;
    const hangUp = () => {
      clearTimeout(watchdog);
      socket.onclose = socket.onmessage = this.#socket = null;
      this.failure = "reconnecting";
      socket.close();
      setTimeout(() => this.#dial(), 500);
    };
    watchdog = setTimeout(hangUp, 1000 * REDIAL);
    this.#offset = Infinity;
    socket.onclose = hangUp;
    socket.onmessage = (event) => {
      const state = JSON.parse(event.data);
      clearTimeout(watchdog);
      watchdog = setTimeout(hangUp, 1000 * REDIAL);
      this.#offset = Math.min(this.#offset + DRIFT, seconds() - state.clock);
      [this.#socket, this.#sent, this.failure] = [socket, state.clock + this.#offset, ""];
      this.onState(state);
    };
  }
}
