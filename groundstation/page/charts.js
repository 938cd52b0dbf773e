// The height view and the plots of the last minute.
import { BLUE, GRID, INK, RED, SOFT, blank, label, line, marker, round, stroke } from "./common.js";
import { SPAN } from "./history.js";

const LEFT = 44, TOP = 8, BOTTOM = 16; // px around the plotted area
const QUANTITIES = { closest: ["m", 5], error: ["m", 1], speed: ["m/s", 2], battery: ["%", 100], age: ["s", 1] }; // unit, least range

// Rules the canvas from zero to at least `most`, and returns where a value lies.
function ruled({ pen, width, height }, most, unit) {
  const top = 2 * round(most / 2), y = (value) => height - BOTTOM - (value / top) * (height - TOP - BOTTOM);
  for (const value of [0, top / 2, top]) {
    line(pen, [[LEFT, y(value)], [width, y(value)]], value ? GRID : SOFT);
    label(pen, value === top ? `${value} ${unit}` : value, LEFT - 5, y(value), SOFT, "right");
  }
  return y;
}

function limit({ pen, width }, y, name) {
  if (y < TOP) return;
  line(pen, [[LEFT, y], [width, y]], RED, 1.5, [5, 4]);
  label(pen, name, LEFT + 3, y - 8, RED);
}

export function drawHeights(canvas, { fleet, history, lag }) {
  const sheet = blank(canvas), { pen, width, height } = sheet, drones = history.state.drones.filter((drone) => drone.position);
  const y = ruled(sheet, 1.25 * Math.max(8, ...drones.map((drone) => -drone.position[2])), "m");
  limit(sheet, y(fleet.fence.floor), "floor");
  limit(sheet, y(fleet.fence.ceiling), "ceiling");
  const easts = drones.map((drone) => drone.position[1]), [west, east] = [Math.min(...easts) - 3, Math.max(...easts) + 3];
  const labels = [];
  for (const drone of drones.sort((a, b) => a.position[1] - b.position[1])) {
    const point = [LEFT + ((drone.position[1] - west) / (east - west)) * (width - LEFT), y(-drone.position[2])];
    marker(pen, point, drones.length > 60 ? 2.5 : 5, fleet, drone, lag);
    // Drones that hide one another share a label.
    const near = labels.find(({ at }) => Math.hypot(at[0] - point[0], at[1] - point[1]) < 22);
    if (near) Object.assign(near, { ids: [...near.ids, drone.id], at: [(near.at[0] + point[0]) / 2, Math.min(near.at[1], point[1])] });
    else labels.push({ at: point, ids: [drone.id] });
  }
  for (const { at, ids } of labels) if (ids.length < 3 && drones.length <= 30) label(pen, ids.join(","), at[0], at[1] - 14, INK, "center");
  label(pen, "west", LEFT, height - 6, SOFT);
  label(pen, "east", width, height - 6, SOFT, "right");
}

export function drawPlot(canvas, name, { fleet, history, lag }) {
  const sheet = blank(canvas), { pen, width, height } = sheet, [unit, range] = QUANTITIES[name], now = history.state.time + lag;
  const floor = name === "closest" ? fleet.safety.separation : 0;
  const y = ruled(sheet, Math.max(range, floor, ...history.past.map((then) => then[name])), unit);
  if (floor) limit(sheet, y(floor), "separation");
  pen.beginPath();
  let drawn = -Infinity;
  for (const then of history.past.filter(({ time }) => time >= now - SPAN)) {
    const x = width - ((now - then.time) / SPAN) * (width - LEFT);
    if (then[name] !== null) pen[then.time - drawn < 1.5 ? "lineTo" : "moveTo"](x, y(then[name]));
    drawn = then[name] === null ? -Infinity : then.time;
  }
  stroke(pen, BLUE, 2);
  label(pen, `−${SPAN} s`, LEFT, height - 6, SOFT);
  label(pen, "now", width, height - 6, SOFT, "right");
}
