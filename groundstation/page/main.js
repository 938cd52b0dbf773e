import { OLD, draw } from "./plan.js";

const STEER = 2; // m/s
const KEYS = { ArrowUp: [1, 0, 0], ArrowDown: [-1, 0, 0], ArrowRight: [0, 1, 0], ArrowLeft: [0, -1, 0], KeyW: [0, 0, -0.5], KeyS: [0, 0, 0.5] };
const token = location.hash.slice(1);
const byId = (id) => document.getElementById(id);
const words = (name) => name.replaceAll("_", " ");
const held = new Set();
let heard = -Infinity;

async function api(path, body) {
  const options = body ? { method: "POST", body: JSON.stringify(body) } : {};
  const reply = await (await fetch(`/api/${path}`, { ...options, headers: { Authorization: `Bearer ${token}` } })).json();
  if (reply.error) throw new Error(reply.error);
  return reply;
}

function command(body) {
  byId("refusal").textContent = "";
  api("commands", body).catch((error) => { byId("refusal").textContent = error.message; });
}

function element(tag, text, className = "") {
  return Object.assign(document.createElement(tag), { textContent: text, className });
}

function show(fleet, state) {
  draw(byId("plan"), fleet, state);
  const flying = state.drones.filter((drone) => ["holding", "flying"].includes(drone.phase) && drone.age <= OLD);
  byId("summary").textContent = `${flying.length} of ${state.drones.length} flying`;
  byId("drones").replaceChildren(...state.drones.map((drone) => {
    const row = element("tr", "", drone.age > OLD ? "old" : "");
    const height = drone.position ? `${(-drone.position[2]).toFixed(1)} m` : "";
    const cells = [drone.id, words(drone.phase), height, drone.battery >= 0 ? `${drone.battery}%` : "", drone.age === undefined ? "" : `${drone.age.toFixed(1)} s`];
    row.append(...cells.map((text) => element("td", text)), element("td", drone.alerts.map(words).join(", "), "bad"));
    return row;
  }));
  byId("orders").replaceChildren(...state.orders.slice(-6).reverse().map((order) => {
    const groups = {};
    for (const [drone, answer] of Object.entries(order.answers)) (groups[answer] ??= []).push(drone);
    const text = Object.entries(groups).map(([answer, drones]) => `${words(answer)}: ${drones.join(", ")}`).join("; ");
    return element("li", `${order.command} – ${text}`, Object.keys(groups).every((a) => ["accepted", "waiting"].includes(a)) ? "" : "bad");
  }));
}

async function connect() {
  try {
    const fleet = await api("fleet");
    const stream = new WebSocket(`ws://${location.host}/api/stream?token=${encodeURIComponent(token)}`);
    stream.onmessage = (event) => { heard = performance.now(); show(fleet, JSON.parse(event.data)); };
    stream.onclose = () => setTimeout(connect, 1000);
  } catch (error) {
    byId("refusal").textContent = error.message;
    setTimeout(connect, 1000);
  }
}

function steer() {
  const velocity = [0, 1, 2].map((axis) => STEER * [...held].reduce((sum, key) => sum + KEYS[key][axis], 0));
  command({ command: "steer", velocity });
}

for (const button of document.querySelectorAll("button")) {
  button.onclick = () => {
    if (button.dataset.command !== "takeoff" || confirm("Arm every drone and take off?")) command({ ...button.dataset });
  };
}
onkeydown = (event) => { if (event.code in KEYS && !event.ctrlKey && !event.metaKey) { event.preventDefault(); held.add(event.code); } };
onkeyup = (event) => { if (held.delete(event.code)) steer(); };
onblur = () => { if (held.size) { held.clear(); steer(); } };
setInterval(() => {
  if (held.size) steer();
  document.body.classList.toggle("live", performance.now() - heard < 1000 * OLD);
}, 100);
connect();
