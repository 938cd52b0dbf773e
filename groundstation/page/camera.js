// What part of the site the plan shows: drag, wheel and pinch, or following the swarm.
import { byId, clamp } from "./common.js";

const SCALES = [0.005, 200]; // px/m
const BORDER = 56; // px kept around what is followed
const CLICK = 6; // px that a pointer may move and still click

export class Camera {
  north = 0;
  east = 0;
  scale = 8;
  #placed = false;
  #pointers = new Map();
  #moved = 0;

  constructor(canvas, onClick) {
    this.canvas = canvas;
    this.following = true;
    canvas.onpointerdown = (event) => {
      canvas.setPointerCapture(event.pointerId);
      this.#moved = this.#pointers.size ? Infinity : 0;
      this.#pointers.set(event.pointerId, [event.offsetX, event.offsetY]);
    };
    canvas.onpointermove = (event) => this.#drag(event.pointerId, [event.offsetX, event.offsetY]);
    canvas.onpointercancel = (event) => this.#pointers.delete(event.pointerId);
    canvas.onpointerup = (event) => {
      const clicked = this.#pointers.delete(event.pointerId) && this.#moved < CLICK && event.button === 0;
      if (clicked) onClick(this.toSite([event.offsetX, event.offsetY]));
    };
    canvas.addEventListener("wheel", (event) => {
      event.preventDefault();
      this.zoom(1.002 ** -clamp(event.deltaY, -200, 200), [event.offsetX, event.offsetY]);
    }, { passive: false });
    byId("zoom-in").onclick = () => this.zoom(1.5);
    byId("zoom-out").onclick = () => this.zoom(1 / 1.5);
    byId("follow").onclick = () => { this.following = !this.following; };
  }

  get following() { return byId("follow").ariaPressed === "true"; }
  set following(on) { byId("follow").ariaPressed = on; }
  get #middle() { return [this.canvas.clientWidth / 2, this.canvas.clientHeight / 2]; }

  toSite([x, y]) {
    return [this.north - (y - this.#middle[1]) / this.scale, this.east + (x - this.#middle[0]) / this.scale];
  }

  zoom(factor, about = this.#middle) {
    const before = this.toSite(about);
    this.scale = clamp(this.scale * factor, ...SCALES);
    const after = this.toSite(about);
    [this.north, this.east, this.following] = [this.north + before[0] - after[0], this.east + before[1] - after[1], false];
  }

  // Move `share` of the way to a view of all the points.
  frame(points, share = 1) {
    if (!points.length) return;
    const range = (axis) => [Math.min(...points.map((p) => p[axis])), Math.max(...points.map((p) => p[axis]))];
    const [[south, north], [west, east], [x, y]] = [range(0), range(1), this.#middle];
    const scale = clamp(2 * Math.min((y - BORDER) / (north - south + 8), (x - BORDER) / (east - west + 8)), ...SCALES);
    const step = this.#placed ? share : 1;
    this.north += step * ((north + south) / 2 - this.north);
    this.east += step * ((east + west) / 2 - this.east);
    this.scale *= (scale / this.scale) ** step;
    this.#placed = true;
  }

  #drag(id, to) {
    const from = this.#pointers.get(id);
    if (!from) return;
    const other = [...this.#pointers].find(([key]) => key !== id)?.[1];
    const apart = (a, b) => Math.hypot(a[0] - b[0], a[1] - b[1]);
    this.#pointers.set(id, to);
    this.#moved += apart(from, to);
    if (other) this.zoom((apart(to, other) + 1) / (apart(from, other) + 1), other);
    else if (this.#moved >= CLICK) {
      this.north += (to[1] - from[1]) / this.scale;
      this.east -= (to[0] - from[0]) / this.scale;
      this.following = false;
    }
  }
}
