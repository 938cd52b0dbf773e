// The few things that need the operator now. Each sounds when it begins, and a grave one again while it lasts.
import { aloft, byId, element, fill, named, seconds, words, write } from "./common.js";

const SILENT = 2; // s
const REPEAT = 15; // s
const SHOWN = 4;
const FAILSAFES = ["battery_critical", "battery_low", "peers_lost", "station_lost", "position_lost", "unlocated", "stalled", "estimate_jumped", "timed_out"];
const RAISED = {
  no_position: ["No position", true], no_autopilot: ["Autopilot not heard", true], fault: ["Avoidance fault", true],
  battery_low: ["Battery low", false], no_lease: ["Holding without a majority", false], unreachable: ["Cannot reach its goal", false],
  traffic: ["Other aircraft near", false], behaviour_silent: ["Stopped: its behaviour or target is silent", false],
  pursued: ["Another aircraft is pursuing", true],
  uncalibrated: ["Ordinary tracking: not calibrated", false], outside_samples: ["Ordinary tracking: outside its samples", false],
};
const STUCK = 0.3; // m/s
const sounded = new Map(); // when each alert last sounded, and when it was last seen
let audio = null, muted = false;

export const failsafe = (drone) => (FAILSAFES.includes(drone.cause) && aloft(drone) ? drone.cause : null);

// For each drone that others find not to cooperate: the gravest reason given, and who says so.
export function suspects(state) {
  const found = new Map();
  for (const drone of state.drones.filter((drone) => drone.age <= SILENT)) {
    for (const { id, reason } of drone.suspects) {
      const earlier = found.get(id);
      found.set(id, { reason: !earlier || reason === "pursuing" ? reason : earlier.reason, by: [...(earlier?.by ?? []), drone.id] });
    }
  }
  return found;
}

function troubles(drone, history) {
  if (drone.age > SILENT) return [["Link lost", true]];
  const stuck = history.filter(drone.id) > 0.9 && Math.hypot(...drone.velocity) < STUCK;
  return [
    failsafe(drone) && [`Failsafe, ${words(drone.cause)}`, true],
    drone.phase === "yielded" && ["Not flown by Covey", true],
    drone.phase === "killed" && ["Motors killed", true],
    stuck && ["Blocked", false],
    // A drone has no lease for its first moments in the air, and needs none to come down.
    ...drone.alerts.map((alert) => (alert !== "no_lease" || drone.phase === "flying" || drone.phase === "returning") && RAISED[alert]),
  ].filter(Boolean);
}

function current({ fleet, history }) {
  const { state } = history, found = new Map();
  if (state.closest?.distance < fleet.safety.separation) found.set("Too close", { grave: true, ids: state.closest.ids });
  for (const drone of state.drones.filter(aloft)) {
    for (const [text, grave] of troubles(drone, history)) found.set(text, { grave, ids: [...(found.get(text)?.ids ?? []), drone.id] });
  }
  for (const [id, { reason }] of suspects(state)) {
    const text = `Not cooperating, ${reason}`;
    found.set(text, { grave: true, ids: [...(found.get(text)?.ids ?? []), id] });
  }
  if (state.unlike_model?.length) found.set("Not flying like its model", { grave: false, ids: state.unlike_model });
  if (state.recording_failure) found.set(`Recording is incomplete (${state.recording_failure})`, { grave: false, ids: [] });
  return [...found].map(([text, alert]) => ({ text, ...alert })).sort((a, b) => b.grave - a.grave);
}

// `live` is what may sound, and `replayed` what the picture shows, if that is not the same.
export function showAlerts(live, lost, replayed) {
  const now = live ? current(live) : [];
  const all = replayed ? [...now.map((alert) => ({ ...alert, text: `Live: ${alert.text}` })), ...current(replayed)] : now;
  fill(byId("alerts"), all.slice(0, SHOWN), (alerts) => alerts.map(({ text, grave, ids }) => (
    element("li", { className: grave ? "grave" : "" }, ids.length ? `${text}: ${named(ids)}` : text))));
  sound(lost ? [{ text: "lost", grave: true, ids: [] }] : now);
  write(byId("sound"), muted ? "Muted" : audio?.state === "running" ? "Sound on" : "Enable sound");
}

function sound(alerts) {
  const due = [];
  for (const [key, { seen }] of sounded) if (seconds() - seen > SILENT) sounded.delete(key);
  for (const { text, grave, ids } of alerts) {
    for (const key of ids.length ? ids.map((id) => `${text} ${id}`) : [text]) {
      const last = sounded.get(key), again = !last || (grave && seconds() - last.at > REPEAT);
      sounded.set(key, { at: again ? seconds() : last.at, seen: seconds() });
      if (again) due.push(grave);
    }
  }
  if (!due.length || muted || audio?.state !== "running") return;
  (due.includes(true) ? [1175, 880, 1175, 880] : [660]).forEach((frequency, i) => {
    const tone = new OscillatorNode(audio, { type: "square", frequency }), start = audio.currentTime + 0.18 * i;
    tone.connect(new GainNode(audio, { gain: 0.15 })).connect(audio.destination);
    tone.start(start);
    tone.stop(start + 0.14);
  });
}

// A browser plays nothing before the first click or key.
function wake(event) {
  if (event.type === "click" && event.target === byId("sound") && audio) muted = !muted;
  (audio ??= new AudioContext()).resume();
}
addEventListener("click", wake);
addEventListener("keydown", wake);
