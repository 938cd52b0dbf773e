// Small things that every part of the page uses. Text only ever reaches the page as text.
export const OLD = 1; // s after which data is drawn as old
export const INK = "#10151c", SOFT = "#434c59", GREY = "#7c8695", GRID = "#e1e5eb";
export const BLUE = "#0b4fc4", ORANGE = "#c24e00", RED = "#b3141c", GREEN = "#0a6b34", PURPLE = "#7226b8";

export const byId = (id) => document.getElementById(id);
export const words = (name) => (name === "takeoff" ? "take off" : name.replaceAll("_", " "));
export const capital = (text) => text[0].toUpperCase() + text.slice(1);
export const seconds = () => performance.now() / 1000;
export const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
export const aloft = (drone) => !["unheard", "starting", "ready", "clearing"].includes(drone.phase);
export const steered = (fleet, id) => !fleet.consensus.accessible.length || fleet.consensus.accessible.includes(id);
export const colour = (fleet, drone, lag) => (drone.age + lag > OLD ? GREY : steered(fleet, drone.id) ? ORANGE : BLUE);
export const duration = (s) => (s < 10 ? `${s.toFixed(1)} s` : s < 100 ? `${s.toFixed(0)} s` : `${(s / 60).toFixed(0)} min`);
export const named = (ids) => `drone${ids.length > 1 ? "s" : ""} ${ids.slice(0, 6).join(", ")}${ids.length > 6 ? ` and ${ids.length - 6} more` : ""}`;
export const least = (items, value) => items.reduce((best, item) => (best && value(best) <= value(item) ? best : item), null);

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

// Leaves the page alone if nothing changed, which saves layout, and keeps screen readers from repeating alerts.
export function fill(parent, facts, build) {
  const key = JSON.stringify(facts);
  if (parent.shown !== key) parent.replaceChildren(...build(facts));
  parent.shown = key;
}

export function write(target, text, className = target.className) {
  if (target.textContent !== text) target.textContent = text;
  if (target.className !== className) target.className = className;
}

// The 1, 2 or 5 times a power of ten that is at least `value`.
export function round(value) {
  const power = 10 ** Math.floor(Math.log10(value));
  return power * [1, 2, 5, 10].find((step) => step * power >= value);
}

// A blank canvas that is drawn on in CSS pixels.
export function blank(canvas) {
  const [width, height, ratio] = [canvas.clientWidth, canvas.clientHeight, Math.min(devicePixelRatio, 2)];
  const size = [Math.round(width * ratio), Math.round(height * ratio)];
  if (canvas.width !== size[0] || canvas.height !== size[1]) [canvas.width, canvas.height] = size;
  const pen = canvas.getContext("2d", { alpha: false });
  pen.setTransform(ratio, 0, 0, ratio, 0, 0);
  Object.assign(pen, { fillStyle: "#fff", textAlign: "left", textBaseline: "middle", lineJoin: "bevel" });
  pen.fillRect(0, 0, width, height);
  pen.font = '700 12px system-ui, "Liberation Sans", sans-serif';
  return { pen, width, height };
}

export function line(pen, points, style, thickness = 1, dash = []) {
  pen.beginPath();
  for (const point of points) pen.lineTo(point[0], point[1]);
  stroke(pen, style, thickness, dash);
}

export function stroke(pen, style, thickness = 1, dash = []) {
  pen.strokeStyle = style;
  pen.lineWidth = thickness;
  pen.setLineDash(dash);
  pen.stroke();
}

export function label(pen, text, x, y, style = INK, align = "left") {
  pen.fillStyle = style;
  pen.textAlign = align;
  pen.fillText(text, x, y);
}

// A diamond for an accessible drone and a disc for a follower; hollow on the ground, or when its data is old.
export function marker(pen, [x, y], size, fleet, drone, lag) {
  pen.beginPath();
  if (steered(fleet, drone.id)) {
    for (const [right, down] of [[1, 0], [0, 1], [-1, 0], [0, -1]]) pen.lineTo(x + 1.25 * size * right, y + 1.25 * size * down);
    pen.closePath();
  } else pen.arc(x, y, size, 0, 2 * Math.PI);
  const solid = aloft(drone) && drone.age + lag <= OLD;
  pen.fillStyle = solid ? colour(fleet, drone, lag) : "#fff";
  pen.fill();
  if (!solid) stroke(pen, colour(fleet, drone, lag), 2.5);
}
