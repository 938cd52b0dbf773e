// The swarm from above, north up. The view follows the drones.
const TRAIL = 120; // samples
export const OLD = 1; // s
const trails = new Map();
let view = null;

function follow(canvas, points) {
  const range = (axis) => [Math.min(...points.map((p) => p[axis])), Math.max(...points.map((p) => p[axis]))];
  const [[south, north], [west, east]] = [range(0), range(1)];
  const scale = Math.min(canvas.clientHeight / (north - south + 24), canvas.clientWidth / (east - west + 24));
  const target = [(north + south) / 2, (east + west) / 2, scale];
  view = view ? view.map((value, i) => value + 0.15 * (target[i] - value)) : target;
}

export function draw(canvas, fleet, state) {
  const drones = state.drones.filter((drone) => drone.position);
  if (!drones.length) return;
  follow(canvas, drones.map((drone) => drone.position));
  const [width, height, scale] = [canvas.clientWidth, canvas.clientHeight, view[2]];
  [canvas.width, canvas.height] = [width * devicePixelRatio, height * devicePixelRatio];
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = "600 14px system-ui";
  const at = ([north, east]) => [width / 2 + (east - view[1]) * scale, height / 2 - (north - view[0]) * scale];
  const line = (points) => { pen.beginPath(); points.forEach((point) => pen.lineTo(...point)); };
  const circle = (point, radius) => { pen.beginPath(); pen.arc(...at(point), radius, 0, 2 * Math.PI); };
  const stroke = (colour, thickness = 1) => { pen.strokeStyle = colour; pen.lineWidth = thickness; pen.stroke(); };
  const fill = (colour) => { pen.fillStyle = colour; pen.fill(); };

  const cell = 10 ** Math.round(Math.log10(100 / scale)); // m
  const [left, top] = at([Math.round(view[0] / cell) * cell, Math.round(view[1] / cell) * cell]);
  for (let i = -40; i <= 40; i++) {
    const shift = i * cell * scale;
    line([[left + shift, 0], [left + shift, height]]); stroke("#e4e4e4");
    line([[0, top + shift], [width, top + shift]]); stroke("#e4e4e4");
  }
  for (const zone of [...fleet.fence.keep_in, ...fleet.fence.keep_out]) {
    if (zone.radius) circle(zone.centre, zone.radius * scale); else { line(zone.polygon.map(at)); pen.closePath(); }
    stroke("#b3261e", 2);
    if (fleet.fence.keep_out.includes(zone)) fill("#b3261e33");
  }
  for (const drone of drones) {
    const steered = !fleet.consensus.accessible.length || fleet.consensus.accessible.includes(drone.id);
    const colour = drone.age > OLD ? "#888888" : steered ? "#c25100" : "#0b57d0";
    trails.set(drone.id, [...(trails.get(drone.id) ?? []).slice(-TRAIL), drone.position]);
    line(trails.get(drone.id).map(at)); stroke(`${colour}66`, 2);
    circle(drone.position, (fleet.safety.separation / 2) * scale); fill(`${colour}33`);
    circle(drone.position, 6); fill(colour);
    const [x, y] = at(drone.position);
    pen.fillText(drone.id, x + 10, y - 10);
  }
  if (state.mean) { circle(state.mean, 7); stroke("#c25100", 2); }
  pen.fillStyle = "#111";
  pen.fillText(`North is up. Grid ${cell} m. Orange drones are steered; the ring is their mean.`, 12, height - 12);
}
