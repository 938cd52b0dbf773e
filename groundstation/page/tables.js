// The headline figures, the fleet and preflight tables, and the acknowledgements.
import { OLD, aloft, byId, capital, duration, element, fill, least, named, words, write } from "./common.js";
import { failsafe, suspects } from "./alerts.js";

const FIXES = ["none", "none", "2D", "3D", "DGPS", "float", "RTK", "static", "PPP"]; // GPS_FIX_TYPE

function figure(id, value, note = "", bad = false) {
  fill(byId(id), [value, note], () => [value, element("small", {}, note)]);
  byId(id).classList.toggle("bad", bad);
}

export function showFigures({ fleet, history: { state }, lag }) {
  const heard = state.drones.filter((drone) => drone.phase !== "unheard"), pair = state.closest;
  const weakest = least(heard.filter((drone) => drone.battery >= 0), (drone) => drone.battery);
  const oldest = least(heard, (drone) => -drone.age);
  figure("airborne", `${heard.filter(aloft).length} of ${state.drones.length}`);
  figure("closest", pair ? `${pair.distance.toFixed(1)} m` : "–", pair?.ids.join(" and "), pair?.distance < fleet.safety.separation);
  figure("weakest", weakest ? `${weakest.battery}%` : "–", weakest ? `drone ${weakest.id}` : "", weakest?.battery <= fleet.failsafe.battery_return);
  const old = oldest?.age + lag > OLD;
  figure("oldest", oldest ? duration(oldest.age + lag) : "–", old ? `drone ${oldest.id}` : "", old);
}

export function showFleet({ history, lag, chosen }) {
  const body = byId("drones"), { drones } = history.state, accused = suspects(history.state);
  // Rows are kept, not rebuilt, so that a click that began on one ends on it.
  fill(body, drones.map((drone) => drone.id), (ids) => ids.map((id) => element(
    "tr", { drone: id, tabIndex: 0 },
    element("td", {}, id), element("td", {}, element("span"), element("small")), ...Array.from({ length: 5 }, () => element("td")),
  )));
  const { scrollTop, clientHeight } = byId("fleet");
  const inView = [...body.rows].map((row) => row.offsetTop > scrollTop - 400 && row.offsetTop < scrollTop + clientHeight + 400);
  drones.forEach((drone, i) => {
    if (!inView[i] && body.rows[i].ariaSelected) return;
    const row = body.rows[i], [, state, height, battery, fix, age, filter] = row.cells, heard = drone.phase !== "unheard";
    const old = !heard || drone.age + lag > OLD, share = Math.round(100 * history.filter(drone.id));
    const notes = new Set([failsafe(drone), ...drone.alerts.filter((alert) => alert !== "avoiding" && alert !== "suspects")].filter(Boolean).map(words));
    if (accused.has(drone.id)) notes.add(`${accused.get(drone.id).reason}, seen by ${named(accused.get(drone.id).by)}`);
    if (drone.on_roster === false && aloft(drone)) notes.add("off the roster");
    row.classList.toggle("old", old);
    row.ariaSelected = chosen.has(drone.id);
    write(state.firstChild, capital(words(drone.phase)));
    write(state.lastChild, [...notes].join(", "));
    write(height, drone.position ? `${(Math.round(-10 * drone.position[2]) / 10).toFixed(1)} m` : "–");
    write(battery, drone.battery >= 0 ? `${drone.battery}%` : "–", drone.alerts.includes("battery_low") ? "bad" : "");
    write(fix, heard ? FIXES[drone.fix] ?? "?" : "–", drone.fix < 3 ? "bad" : "");
    write(age, heard ? duration(drone.age + lag) : "–", heard && old ? "bad" : "");
    write(filter, heard && aloft(drone) ? `${share}%` : "–", share > 50 ? "bad" : "");
  });
}

export function showPreflight(table) {
  const verdict = !table ? "" : !table.go ? "no-go" : table.drones.some((row) => row.verdict === "go") ? "go" : "";
  write(byId("verdict"), verdict.toUpperCase(), `pill ${verdict}`);
  fill(byId("checks"), table?.drones ?? [], (rows) => rows.map((row) => element(
    "tr", {}, element("td", {}, row.id), element("td", {}, element("b", { className: `pill ${row.verdict}` }, row.verdict.toUpperCase())),
    element("td", {}, ...row.problems.flatMap(({ check, reason, fix }) => [element("b", {}, `${capital(words(check))}: `), reason, element("small", {}, fix)]),
      ...Object.entries(row.parameters).map(([name, pair]) => element("small", {}, `${name} is ${+pair.is.toPrecision(6)}, and should be ${+pair.wanted.toPrecision(6)}`))),
  )));
}

export function showOrders(state) {
  fill(byId("orders"), state.orders, (orders) => orders.map((order) => {
    const groups = {}, count = Object.keys(order.answers).length;
    for (const [drone, answer] of Object.entries(order.answers)) (groups[answer] ??= []).push(drone);
    const parts = Object.entries(groups).map(([answer, ids]) => (answer === "accepted"
      ? element("div", { className: answer }, `✓ ${count > 1 ? `${ids.length} of ${count}` : named(ids)} accepted`)
      : element("div", { className: answer === "waiting" ? "" : "bad" }, `${words(answer)}: ${named(ids)}`)));
    const time = new Date(order.id).toLocaleTimeString("en-GB");
    return element("li", {}, element("time", {}, time), element("b", {}, capital(words(order.command))), element("div", {}, ...parts));
  }).reverse());
}

export function showBoxes(boxes) {
  const all = Object.values(boxes), done = all.filter((box) => box === "gathered").length;
  const failures = all.filter((box) => !["waiting", "copying", "gathered"].includes(box));
  write(byId("boxes"), all.some((box) => box !== "waiting") ? `Black boxes: ${done} of ${all.length} gathered` : "", failures.length ? "bad" : "");
  byId("boxes").title = failures.join("\n");
}
