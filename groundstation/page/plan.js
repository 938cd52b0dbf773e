// The swarm from above, north up.
import { suspects } from "./alerts.js";
import { BLUE, GREEN, GREY, GRID, INK, OLD, ORANGE, PURPLE, RED, SOFT } from "./common.js";
import { blank, colour, duration, label, line, marker, round, stroke } from "./common.js";
import { drawForecast } from "./forecast.js";

const TRAIL = 80, TRAIL_POINTS = 2000; // states in one trail, and points in all of them
const CROWD = 60; // drones in view beyond which only those of note are labelled
const COAST = 0.15; // s for which a drone is carried on between states, so that it moves smoothly

export function outline(fleet) {
  return [...fleet.fence.keep_in, ...fleet.fence.keep_out].flatMap(({ radius, centre, polygon }) => (
    radius ? [centre.map((axis) => axis - radius), centre.map((axis) => axis + radius)] : polygon));
}

// `view` holds the fleet, its history, the lag of the newest state, the chosen ids and the layers that are on.
export function drawPlan(canvas, camera, view) {
  const { pen, width, height } = blank(canvas), { state } = view.history, { scale } = camera;
  const at = (point) => [width / 2 + (point[1] - camera.east) * scale, height / 2 - (point[0] - camera.north) * scale];
  const drones = new Map(state.drones.filter((drone) => drone.position).map((drone) => {
    const coast = drone.age + view.lag > OLD ? 0 : Math.min(drone.age + view.lag, COAST);
    return [drone.id, { ...drone, xy: at(drone.position.map((value, axis) => value + coast * drone.velocity[axis])) }];
  }));
  const sheet = { ...view, pen, width, height, at, scale, state, drones }, cell = round(70 / scale); // m
  grid(sheet, cell);
  fence(sheet);
  for (const [name, draw] of Object.entries({ stops, links, routes, trails, slots })) if (view.layers.has(name)) draw(sheet);
  drawForecast(sheet);
  for (const draw of drones.size > CROWD ? [aircraft, mean, closest] : [closest, mean, aircraft]) draw(sheet);
  const [left, right, y] = [16, 16 + cell * scale, height - 14];
  line(pen, [[left, y - 6], [left, y], [right, y], [right, y - 6]], INK, 2);
  label(pen, `${+cell.toPrecision(1)} m`, (left + right) / 2, y - 10, INK, "center");
  label(pen, "↑ N", right + 14, y - 4);
}

function grid({ pen, width, height, at, scale }, cell) {
  const [x, y] = at([0, 0]), step = cell * scale;
  pen.fillStyle = GRID;
  for (let left = x % step; left < width; left += step) pen.fillRect(Math.round(left), 0, 1, height);
  for (let top = y % step; top < height; top += step) pen.fillRect(0, Math.round(top), width, 1);
  line(pen, [[x - 6, y], [x + 6, y], [x, y], [x, y - 6], [x, y + 6]], GREY, 2);
}

function fence({ pen, at, scale, fleet }) {
  for (const zone of [...fleet.fence.keep_in, ...fleet.fence.keep_out]) {
    pen.beginPath();
    if (zone.radius) pen.arc(...at(zone.centre), zone.radius * scale, 0, 2 * Math.PI);
    else for (const corner of zone.polygon) pen.lineTo(...at(corner));
    pen.closePath();
    pen.fillStyle = `${RED}2a`;
    if (fleet.fence.keep_out.includes(zone)) pen.fill();
    stroke(pen, RED, 2.5);
  }
}

// The ground that each drone may cover before it is at rest, with its margin.
function stops({ pen, at, scale, drones, fleet, lag }) {
  for (const drone of drones.values()) {
    if (!drone.stop) continue;
    const [from, to, radius] = [drone.xy, at(drone.stop), drone.stop[2] * scale];
    const angle = Math.atan2(to[1] - from[1], to[0] - from[0]);
    pen.beginPath();
    pen.arc(...from, radius, angle + Math.PI / 2, angle - Math.PI / 2);
    pen.arc(...to, radius, angle - Math.PI / 2, angle + Math.PI / 2);
    pen.fillStyle = drone.alerts.includes("avoiding") ? "#ffd23fa0" : `${colour(fleet, drone, lag)}26`;
    pen.fill();
  }
}

function links({ pen, state, drones, lag }) {
  const fresh = (id) => drones.get(id)?.age + lag <= OLD;
  for (const [a, b] of state.links) if (fresh(a) && fresh(b)) line(pen, [drones.get(a).xy, drones.get(b).xy], `${GREEN}${state.links.length > 12 ? "50" : "b0"}`);
  const deaf = [...drones.values()].flatMap((drone) => drone.deaf.map((other) => [drone.id, other]));
  for (const [a, b] of deaf.filter((pair) => pair.every(fresh)).slice(0, CROWD)) line(pen, [drones.get(a).xy, drones.get(b).xy], RED, 1.5, [3, 5]);
}

function routes({ pen, at, state }) {
  const all = Object.values(state.routes);
  for (const route of all) line(pen, route.map(at), `${PURPLE}b0`, all.length > CROWD ? 1 : 2);
}

function trails({ pen, at, history, state, drones, fleet, lag }) {
  const past = history.past.slice(-TRAIL), stride = Math.ceil((past.length * drones.size) / TRAIL_POINTS);
  // Choosing by time keeps a thinned trail from crawling.
  const kept = past.filter(({ time }) => stride < 2 || Math.round(4 * time) % stride === 0);
  state.drones.forEach((drone, i) => {
    if (!drone.position) return;
    const points = kept.map(({ positions }) => positions[i]).filter(Boolean).map(at);
    line(pen, [...points, drones.get(drone.id).xy], `${colour(fleet, drone, lag)}90`, drones.size > CROWD ? 1 : 2);
  });
}

function slots({ pen, at, drones }) {
  const size = drones.size > CROWD ? 5 : 11;
  for (const drone of drones.values()) {
    if (!drone.slot) continue;
    const [x, y] = at(drone.slot);
    if (!drone.group) line(pen, [drone.xy, [x, y]], SOFT, 1, [2, 4]);
    line(pen, [[-1, -1], [1, -1], [1, 1], [-1, 1], [-1, -1]].map(([right, down]) => [x + size * right, y + size * down]), SOFT);
  }
}

function closest({ pen, state, drones, fleet }) {
  if (!state.closest) return;
  const [a, b] = state.closest.ids.map((id) => drones.get(id).xy), text = `${state.closest.distance.toFixed(1)} m`;
  const style = state.closest.distance < fleet.safety.separation ? RED : INK;
  const wide = pen.measureText(text).width + 14, cramped = Math.hypot(a[0] - b[0], a[1] - b[1]) < wide + 24;
  const [x, y] = [(a[0] + b[0]) / 2, cramped ? Math.max(a[1], b[1]) + 24 : (a[1] + b[1]) / 2];
  line(pen, [a, b], style, 2);
  pen.beginPath();
  pen.roundRect(x - wide / 2, y - 9, wide, 18, 9);
  pen.fillStyle = style;
  pen.fill();
  label(pen, text, x, y + 0.5, "#fff", "center");
}

function mean({ pen, at, state }) {
  if (!state.mean) return;
  const [x, y] = at(state.mean);
  pen.beginPath();
  pen.arc(x, y, 8, 0, 2 * Math.PI);
  stroke(pen, ORANGE, 2);
  line(pen, [[x - 8, y], [x + 8, y], [x, y], [x, y - 8], [x, y + 8]], ORANGE, 2);
}

function aircraft({ pen, width, height, state, drones, fleet, lag, chosen }) {
  const visible = [...drones.values()].filter(({ xy: [x, y] }) => x > -20 && x < width + 20 && y > -20 && y < height + 20);
  const crowded = visible.length > CROWD, accused = suspects(state);
  for (const drone of visible) {
    const [x, y] = drone.xy, old = drone.age + lag > OLD;
    marker(pen, drone.xy, crowded ? 3.5 : 7, fleet, drone, lag);
    if (chosen.has(drone.id)) {
      pen.beginPath();
      pen.arc(x, y, 16, 0, 2 * Math.PI);
      stroke(pen, BLUE, 3);
    }
    if (old) label(pen, `${drone.id} · ${duration(drone.age + lag)} old`, x + 13, y - 15, RED);
    else if (accused.has(drone.id)) label(pen, `${drone.id} · ${accused.get(drone.id).reason}`, x + 13, y - 15, RED);
    else if (!crowded || chosen.has(drone.id)) label(pen, drone.id, x + 13, y - 15);
  }
}
