// Joins the parts: the stream or a replay feeds the views, and the controls always act on the live swarm.
import { showAlerts } from "./alerts.js";
import { Camera } from "./camera.js";
import { drawHeights, drawPlot } from "./charts.js";
import { Commands, refuse } from "./commands.js";
import { byId, capital, duration, least, write } from "./common.js";
import { History } from "./history.js";
import { Learning } from "./learning.js";
import { Stream, api } from "./link.js";
import { drawPlan, outline } from "./plan.js";
import { Replay } from "./replay.js";
import { Steering } from "./steering.js";
import { showBoxes, showFigures, showFleet, showOrders, showPreflight } from "./tables.js";
import { offerTracking } from "./tracking.js";

const REFRESH = 200, PREFLIGHT = 1000; // ms between updates of the tables and plots, and of the preflight table
const REACH = 24; // px within which a click chooses a drone
const history = new History(), chosen = new Set(), replay = new Replay(refuse), mode = document.body.classList;
const layers = new Set([...byId("layers").querySelectorAll(":checked")].map((box) => box.name));
// What the benchmark reads: how many plans were drawn, and the newest live state.
export const drawn = { count: 0, history };

function banner(text) {
  write(byId("lost"), text);
  byId("lost").hidden = !mode.toggle("lost", Boolean(text));
}

async function firstSession() {
  for (;;) {
    try {
      return await api("session");
    } catch (error) {
      banner(`No connection: ${error.message}.`);
      await new Promise((resolve) => { setTimeout(resolve, 1000); });
    }
  }
}

onhashchange = () => location.reload(); // a new token
const session = await firstSession(), operates = session.live && session.role === "operator";
const stream = session.live && new Stream((state) => history.add(state));
const live = () => ({ fleet: stream.fleet, history, lag: stream.lag, chosen, layers, ...learning.shown });
const shown = () => (replay.flight ? { fleet: replay.flight.fleet, history: replay.history, lag: 0, chosen, layers } : live());
const commands = new Commands(live, () => steering.stop());
const steering = new Steering({
  allowed: () => operates && !stream.lost && !replay.flight && !byId("dialog").open,
  hold: () => operates && commands.everyone("hold").catch(refuse),
  goal: () => learning.goal,
  refuse,
});
const learning = new Learning(commands, session.live);
const camera = new Camera(byId("plan"), (point) => {
  if (learning.choosing) return learning.choose(point);
  if (commands.aiming) return commands.goTo(point).catch(refuse);
  const away = ({ position }) => Math.hypot(position[0] - point[0], position[1] - point[1]) * camera.scale;
  const nearest = least(shown().history.state?.drones.filter((drone) => drone.position) ?? [], away);
  return nearest && away(nearest) < REACH && choose(nearest.id);
});
offerTracking(commands, camera);

function choose(id) {
  if (!chosen.delete(id)) chosen.add(id);
  refresh();
}

function showTab(name) {
  for (const tab of document.querySelectorAll("[data-tab]")) {
    tab.ariaPressed = tab.dataset.tab === name;
    byId(tab.dataset.tab).hidden = tab.dataset.tab !== name;
  }
}

async function showReplay(on) {
  commands.cancel();
  if (on) await replay.open();
  else replay.close();
  chosen.clear();
  showTab("fleet");
  byId("transport").hidden = !mode.toggle("replay", on);
  [byId("show-live").ariaPressed, byId("show-replay").ariaPressed, camera.following] = [!on, on, true];
}

function refresh() {
  const view = shown(), lost = stream && stream.lost && Boolean(history.state || stream.failure);
  const age = history.state ? ` What you see is ${duration(stream.lag)} old.` : "";
  banner(lost ? `NO CONNECTION TO THE STATION.${age} ${capital(stream.failure || "reconnecting")}.` : "");
  showAlerts(history.state && live(), lost, replay.flight && view.history.state && view);
  if (history.state) {
    commands.show(session.role, learning.prompt);
    showBoxes(history.state.boxes);
  }
  if (!view.history.state) return;
  byId("rehearsal").hidden = !view.fleet.rehearsal;
  showFleet(view);
  showFigures(view);
  showOrders(view.history.state);
  drawHeights(byId("height"), view);
  drawPlot(byId("plot-closest"), "closest", view);
  drawPlot(byId("plot-chosen"), byId("plotted").value, view);
}

function animate(now, before = now) {
  requestAnimationFrame((next) => animate(next, now));
  const view = shown(), { state } = view.history;
  if (!state) return;
  if (camera.following && !commands.aiming && !learning.choosing) { // the ground must not move under a click
    const points = state.drones.flatMap((drone) => [drone.position, drone.slot]);
    camera.frame([...points, view.goal, view.forecast?.mean.at(-1), ...Object.values(state.routes).flat()].filter(Boolean), 1 - Math.exp((before - now) / 400));
  }
  drawPlan(byId("plan"), camera, view);
  drawn.count += 1;
}

async function pollPreflight() {
  showPreflight(await api("preflight").catch(() => null));
  setTimeout(pollPreflight, PREFLIGHT);
}

byId("show-live").onclick = () => showReplay(false);
byId("show-replay").onclick = () => showReplay(true).catch(refuse);
byId("layers").onchange = ({ target }) => (target.checked ? layers.add(target.name) : layers.delete(target.name));
byId("drones").onclick = byId("drones").onkeydown = ({ type, key, target }) => (type === "click" || key === "Enter" ? choose(target.closest("tr").drone) : undefined);
byId("site").onclick = () => {
  camera.following = false;
  camera.frame(outline(shown().fleet));
};
for (const tab of document.querySelectorAll("[data-tab]")) tab.onclick = () => showTab(tab.dataset.tab);
// A list that kept the focus would take the arrow keys away from steering.
addEventListener("change", ({ target }) => target.matches("select") && target.blur());
mode.toggle("viewer", session.role === "viewer");
mode.toggle("archive", !session.live);
if (session.live) pollPreflight();
else showReplay(true).catch(refuse);
setInterval(refresh, REFRESH);
requestAnimationFrame(animate);
