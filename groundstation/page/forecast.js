// The learned model's forecast on the plan, and the assisted go-to's goal.
import { INK, ORANGE, PURPLE, colour, label, line, stroke } from "./common.js";

const STALE = 1; // s after which a forecast is no longer drawn

export function drawForecast(sheet) {
  const { pen, at, forecast, goal, state, drones, fleet, lag, layers } = sheet;
  if (forecast && layers.has("forecast") && state.time + lag - forecast.time < STALE) {
    for (const [id, rows] of Object.entries(forecast.drones)) {
      const drone = drones.get(Number(id));
      if (drone) path(sheet, rows, colour(fleet, drone, lag), "1c", 1.5);
    }
    path(sheet, forecast.mean, ORANGE, "40", 3);
    pen.fillStyle = ORANGE;
    for (const [x, y] of forecast.mean.slice(1).map(at)) pen.fillRect(x - 3, y - 3, 6, 6);
    const [x, y] = at(forecast.mean.at(-1));
    pen.beginPath();
    pen.arc(x, y, 8, 0, 2 * Math.PI);
    stroke(pen, ORANGE, 2, [3, 3]);
    label(pen, `+${forecast.step * (forecast.mean.length - 1)} s`, x, y + 20, INK, "center");
  }
  if (goal) {
    const [x, y] = at(goal);
    for (const side of [-9, 9]) line(pen, [[x - 9, y - side], [x + 9, y + side]], PURPLE, 3);
  }
}

// Rows of north, east, down and the band's radius. The band is one shape, so that its overlaps are no darker.
function path({ pen, at, scale }, rows, style, opacity, thickness) {
  const discs = rows.map((row) => [...at(row), row[3] * scale]);
  pen.beginPath();
  discs.forEach(([x, y, radius], i) => {
    const [x0, y0, radius0] = discs[Math.max(i - 1, 0)], angle = Math.atan2(y - y0, x - x0);
    pen.moveTo(x + radius * Math.sin(angle), y - radius * Math.cos(angle));
    pen.arc(x, y, radius, angle - Math.PI / 2, angle + Math.PI / 2);
    pen.arc(x0, y0, radius0, angle + Math.PI / 2, angle - Math.PI / 2);
    pen.moveTo(x + radius, y);
    pen.arc(x, y, radius, 0, 2 * Math.PI);
  });
  pen.fillStyle = style + opacity;
  pen.fill();
  line(pen, discs, style, thickness, [6, 4]);
}
