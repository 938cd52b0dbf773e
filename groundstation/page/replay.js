// Playing a recording through the same views, with a time slider.
import { byId, element, seconds, words, write } from "./common.js";
import { History, SPAN } from "./history.js";
import { api } from "./link.js";

const STEP = 0.5; // s between the states fetched for trails and plots
const ROWS = 2500; // states times drones in one request
const PATIENCE = 30; // s
const clock = (s) => `${Math.floor(s / 60)}:${String(Math.floor(s % 60)).padStart(2, "0")}`;

export class Replay {
  flight = null;
  history = new History();
  #time = 0;
  #playing = false;
  #fetching = false;
  #ticked = seconds();

  constructor(refuse) {
    this.refuse = refuse;
    byId("flights").onchange = ({ target }) => this.#load(target.value).catch((error) => {
      target.value = this.flight.name;
      refuse(error);
    });
    byId("slider").oninput = ({ target }) => { this.#time = this.flight.start + target.valueAsNumber; };
    byId("play").onclick = () => {
      if (this.#time >= this.flight.end) this.#time = this.flight.start;
      this.#playing = !this.#playing;
    };
    setInterval(() => this.flight && this.#tick(), 50);
  }

  // The station's own recording, or the newest before it if that is still empty.
  async open() {
    const { flight, flights } = await api("session"), earlier = flights.find((name) => name !== flight);
    byId("flights").replaceChildren(...flights.map((name) => element("option", { value: name }, name.replace(/(\.\d+)?\.sqlite$/, ""))));
    await this.#load(flight).catch((error) => (earlier ? this.#load(earlier) : Promise.reject(error)));
  }

  close() { this.flight = null; }

  async #load(name) {
    const flight = { name, ...await api(`flights/${encodeURIComponent(name)}`, null, PATIENCE) }, length = flight.end - flight.start;
    [this.flight, this.history, this.#time, this.#playing] = [flight, new History(), flight.start, false];
    byId("flights").value = name;
    byId("slider").max = length;
    byId("marks").replaceChildren(...flight.marks.filter(({ time }) => time >= flight.start && time <= flight.end).map(({ time, command }) => {
      const mark = element("i", { title: words(command) });
      mark.style.left = `${(100 * (time - flight.start)) / length}%`;
      return mark;
    }));
  }

  #tick() {
    const { start, end } = this.flight, elapsed = Math.min(seconds() - this.#ticked, 0.5);
    this.#ticked = seconds();
    this.#time = Math.min(this.#time + this.#playing * elapsed * byId("speed").value, end);
    this.#playing &&= this.#time < end;
    byId("slider").value = this.#time - start;
    write(byId("play"), this.#playing ? "Pause" : "Play");
    write(byId("clock"), `${clock(this.#time - start)} / ${clock(end - start)}`);
    if (!this.#fetching && this.history.asked !== this.#time) this.#fetch(this.flight, this.#time);
  }

  async #fetch(flight, time) {
    const ahead = time - (this.history.state?.time ?? Infinity), onward = ahead >= 0 && ahead < SPAN;
    const wanted = Math.ceil((onward ? ahead : Math.min(SPAN, time - flight.start)) / STEP);
    const count = Math.max(Math.min(wanted, Math.floor(ROWS / flight.fleet.drones.length)), 1);
    this.#fetching = true;
    try {
      const states = await api(`flights/${encodeURIComponent(flight.name)}/states?${new URLSearchParams({ time, count, step: STEP })}`, null, PATIENCE);
      if (flight === this.flight && !onward) this.history = new History();
      if (flight === this.flight) for (const state of states) this.history.add(state);
    } catch (error) {
      this.#playing = false;
      this.refuse(error);
    }
    if (flight === this.flight) this.history.asked = time;
    this.#fetching = false;
  }
}
