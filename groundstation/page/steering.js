// Keyboard, on-screen sticks and gamepad, summed into one velocity. North is up, whichever way the drones face.
import { byId, clamp } from "./common.js";
import { api, send } from "./link.js";

const SPEED = 2, CLIMB = 1; // m/s at full deflection
const PERIOD = 100; // ms; an order to steer lapses by itself after 500
const DEAD_ZONE = 0.15;
const GUIDE_BUTTON = 0, HOLD_BUTTON = 1; // A, or cross; B, or circle
const GUIDE = [0, 0, 0]; // an input that asks the station to steer to the goal, for as long as it is held
const KEYS = { ArrowUp: [1, 0, 0], ArrowDown: [-1, 0, 0], ArrowRight: [0, 1, 0], ArrowLeft: [0, -1, 0], KeyW: [0, 0, -1], KeyS: [0, 0, 1], KeyG: GUIDE };

export class Steering {
  #inputs = new Map(); // north, east and down from −1 to 1, for each key and stick that is held
  #centred = false; // a gamepad counts only once it has been seen at rest
  #pressed = false;
  #moving = false; // whether the station last heard anything but zero
  #sending = false;

  constructor({ allowed, hold, goal, refuse }) {
    Object.assign(this, { allowed, hold, goal, refuse });
    addEventListener("keydown", (event) => this.#key(event));
    addEventListener("keyup", (event) => (event.key === "Meta" ? this.stop() : this.#set(event.code, null))); // Meta hides other keys' release
    for (const name of ["blur", "pagehide", "contextmenu"]) addEventListener(name, () => this.stop());
    document.addEventListener("visibilitychange", () => this.stop());
    this.#stick(byId("stick"), (right, down) => [-down, right, 0]);
    this.#stick(byId("climb"), (right, down) => [0, 0, down]);
    this.#stick(byId("guide"), () => GUIDE);
    setInterval(() => {
      this.#gamepad();
      this.#send();
    }, PERIOD);
  }

  // Every input must be let go and pressed again before it steers.
  stop() {
    this.#inputs.clear();
    this.#centred = false;
    this.#send();
  }

  #set(source, push) {
    if (push) this.#inputs.set(source, push);
    else if (this.#inputs.delete(source)) this.#send();
  }

  #key(event) {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.code === "KeyH" && !event.repeat) this.hold();
    if (!(event.code in KEYS) || event.target.matches("input:not([type=checkbox]), select") || !this.allowed()) return;
    event.preventDefault();
    if (!event.repeat) this.#set(event.code, KEYS[event.code]);
  }

  #stick(pad, toPush) {
    const move = (event) => {
      const box = pad.getBoundingClientRect(), reach = box.height / 2 - 14;
      const [right, down] = [event.clientX - box.x - box.width / 2, event.clientY - box.y - box.height / 2];
      const size = Math.max(Math.hypot(right, down), reach);
      this.#set(pad, toPush(right / size, down / size));
    };
    pad.onpointerdown = (event) => {
      pad.setPointerCapture(event.pointerId);
      if (event.button === 0) move(event);
    };
    pad.onpointermove = (event) => this.#inputs.has(pad) && move(event);
    pad.onlostpointercapture = pad.onpointerup = () => this.#set(pad, null);
  }

  #gamepad() {
    const pad = document.hasFocus() && [...(navigator.getGamepads?.() ?? [])].find((found) => found?.mapping === "standard");
    const beyond = (axis = 0) => (Math.sign(axis) * Math.max(Math.abs(axis) - DEAD_ZONE, 0)) / (1 - DEAD_ZONE);
    const push = pad ? [-beyond(pad.axes[1]), beyond(pad.axes[0]), beyond(pad.axes[3])] : [];
    const input = push.some(Boolean) ? push : pad && pad.buttons[GUIDE_BUTTON]?.pressed ? GUIDE : null;
    this.#centred = Boolean(pad) && (this.#centred || !input);
    this.#set("gamepad", this.#centred ? input : null);
    const pressed = Boolean(pad && pad.buttons[HOLD_BUTTON]?.pressed);
    if (pressed && !this.#pressed) this.hold();
    this.#pressed = pressed;
  }

  async #send() {
    if (!this.allowed()) [this.#inputs, this.#centred] = [new Map(), false];
    const [north, east, down] = [0, 1, 2].map((axis) => clamp([...this.#inputs.values()].reduce((sum, push) => sum + push[axis], 0), -1, 1));
    const size = Math.max(Math.hypot(north, east), 1), velocity = [(SPEED * north) / size, (SPEED * east) / size, CLIMB * down];
    const point = !velocity.some(Boolean) && [...this.#inputs.values()].includes(GUIDE) && this.goal(); // a stick comes first
    const moving = Boolean(point) || velocity.some(Boolean);
    byId("stick").firstChild.style.translate = `${(34 * east) / size}px ${(-34 * north) / size}px`;
    byId("climb").firstChild.style.translate = `0 ${34 * down}px`;
    document.body.classList.toggle("steering", moving);
    // One request at a time, so that a stop is never overtaken by the push before it.
    if (this.#sending || !(moving || this.#moving)) return;
    [this.#sending, this.#moving] = [true, moving];
    try {
      await (point ? api("assist", { point }, 1) : send({ command: "steer", velocity }, 1));
    } catch (error) {
      [this.#inputs, this.#centred] = [new Map(), false];
      if (moving) this.refuse(error);
    }
    this.#sending = false;
    if (!this.#inputs.size) this.#send();
  }
}
