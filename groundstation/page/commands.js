// Every button that gives a command, and the questions asked before the dangerous ones.
import { aloft, byId, capital, element, named, words, write } from "./common.js";
import { api, me, send } from "./link.js";
import { flyMission } from "./mission.js";

const SHOWN = 6000; // ms for which a refusal stays up
let fading = null, dismiss = null;

export function refuse(error) {
  Object.assign(byId("refusal"), { hidden: false, textContent: capital(error.message) });
  clearTimeout(fading);
  fading = setTimeout(() => { byId("refusal").hidden = true; }, SHOWN);
}

// Resolves to the form's fields if the operator agrees, and to null otherwise.
export function ask(question, action, details, danger = false) {
  const dialog = byId("dialog"), form = dialog.firstElementChild;
  dismiss?.();
  byId("question").textContent = question;
  byId("details").replaceChildren(...details.map((part) => (typeof part === "string" ? element("p", {}, part) : part)));
  write(byId("confirm"), action, danger ? "primary danger" : "primary");
  dialog.returnValue = "";
  dialog.show();
  return new Promise((resolve) => {
    dismiss = () => resolve(null);
    dialog.onclose = () => dialog.open || resolve(dialog.returnValue ? new FormData(form) : null);
  });
}

const tick = (name, value, text) => element("label", {}, element("input", { type: "checkbox", name, value }), ` ${text}`);

const number = (before, name, value, unit, limits = {}) => (
  element("label", {}, `${before} `, element("input", { type: "number", step: "any", required: true, name, value, ...limits }), unit));

export class Commands {
  #starting = null; // ends a mission that has not yet begun
  #progress = "";

  // `live()` gives the fleet, its history and the chosen ids. `stop()` ends any steering.
  constructor(live, stop) {
    Object.assign(this, { live, stop });
    const on = (target, act, type = "click") => target.addEventListener(type, async (event) => {
      event.preventDefault();
      try { await act(event); } catch (error) { refuse(error); }
    });
    on(byId("hold"), () => this.everyone("hold"));
    on(byId("land"), () => this.everyone("land"));
    for (const button of document.querySelectorAll("[data-command]")) on(button, () => this.give({ command: button.dataset.command }));
    for (const name of ["takeoff", "repair", "drop", "kill", "control", "mission"]) on(byId(name), () => this[name]());
    on(byId("form"), ({ target: { shape, spacing, heading } }) => (
      this.give({ command: "form", shape: shape.value, spacing: spacing.valueAsNumber, heading: heading.valueAsNumber })), "submit");
    on(byId("angles"), ({ target, submitter }) => this.give({ command: submitter.value, degrees: target.degrees.valueAsNumber }), "submit");
    on(byId("more"), () => { byId("more").ariaPressed = !(byId("extra").hidden = !byId("extra").hidden); });
    on(byId("goto"), () => { this.aiming = !this.aiming; });
    on(byId("everyone"), () => live().chosen.clear());
    addEventListener("keydown", (event) => event.key === "Escape" && this.cancel());
  }

  get to() { return [...this.live().chosen].sort((a, b) => a - b); }
  get whom() { return this.to.length ? named(this.to) : `all ${this.live().fleet.drones.length} drones`; }
  get aiming() { return document.body.classList.contains("aiming"); }
  set aiming(on) { byId("goto").ariaPressed = document.body.classList.toggle("aiming", on); }

  cancel() {
    this.aiming = false;
    byId("dialog").close("");
  }

  give(body) {
    byId("refusal").hidden = true;
    if (body.command !== "identify") this.#starting?.abort(new Error("the mission was called off before it began"));
    return send({ to: this.to, ...body });
  }

  everyone(command) {
    this.stop();
    this.cancel();
    return this.give({ command, to: [] });
  }

  goTo([north, east]) {
    const { history, chosen } = this.live();
    const moved = history.state.drones.filter(({ id, phase, age }) => (
      ["holding", "flying", "returning"].includes(phase) && age < 2 && (!chosen.size || chosen.has(id))));
    const down = moved.reduce((sum, drone) => sum + drone.position[2] / moved.length, 0);
    this.aiming = false;
    return this.give({ command: "goto", point: [north, east, down] });
  }

  async takeoff() {
    const { to, whom } = this, rows = (await api("preflight")).drones.filter((row) => !to.length || to.includes(row.id));
    const failing = new Map();
    for (const { id, problems } of rows) {
      for (const problem of problems) failing.set(problem.check, { ...problem, ids: [...(failing.get(problem.check)?.ids ?? []), id] });
    }
    const checks = [...failing.values()].map(({ check, reason, binding, ids }) => (binding
      ? element("p", { className: "bad" }, `${capital(words(check))} fails on ${named(ids)}: ${reason}. This cannot be overridden.`)
      : tick("override", check, `Override ${words(check)}, which fails on ${named(ids)}: ${reason}`)));
    const height = number("Climb to", "height", this.live().fleet.formation.height, "m", { min: 0.1 });
    const verdict = checks.length ? "A drone that fails a check stays down. Overrides are recorded with the order." : "Every preflight check passes.";
    const fields = await ask(`Arm ${whom} and take off?`, "Take off", [verdict, ...checks, height]);
    if (fields) await this.give({ command: "takeoff", to, height: Number(fields.get("height")), override: fields.getAll("override") });
  }

  async mission() {
    const { to, whom } = this, file = element("input", { type: "file", required: true, accept: ".plan,.waypoints,.zip,.csv" });
    const place = [number("North", "north", 0, "m"), number("East", "east", 0, "m"), number("Heading", "heading", 0, "°")];
    const fields = await ask(`Choose a mission for ${whom}`, "Check", [file, "A Skybrush show is placed here:", element("div", { className: "row" }, ...place)]);
    if (!fields) return;
    this.#starting?.abort(new Error("another mission was chosen"));
    const starting = this.#starting = new AbortController(), { name } = file.files[0];
    const say = (text) => { if (starting === this.#starting) this.#progress = text; };
    try {
      say(`Checking ${name}`);
      const plan = await api(`missions?${new URLSearchParams({ ...Object.fromEntries(fields), name, to })}`, file.files[0], 300);
      const { drones, duration_s, length_m, highest_m, closest_m, ending, notes } = plan.summary;
      const facts = `${drones} drone${drones > 1 ? "s" : ""}, ${length_m} m in ${duration_s} s, up to ${highest_m} m${closest_m ? `, never closer than ${closest_m} m` : ""}. Then: ${ending}.`;
      say("");
      starting.signal.throwIfAborted();
      if (await ask(`Fly ${name}?`, "Fly", notes ? [facts, capital(`${notes}.`)] : [facts])) {
        starting.signal.throwIfAborted();
        await flyMission(plan, { signal: starting.signal, drones: () => this.live().history.state.drones, say });
      }
    } finally {
      say("");
    }
  }

  async repair() {
    const { to, whom } = this, details = "This writes the values that the preflight table lists, and reads them back.";
    if (await ask(`Repair the autopilot parameters of ${whom}?`, "Write", [details])) await this.give({ command: "repair", to });
  }

  async drop() {
    const [drone, ...others] = this.to;
    if (!drone || others.length) throw new Error("choose the one drone to drop, in the table or on the plan");
    const details = ["The others stop counting on its vote, and go on avoiding it.", tick("down", "yes", "I have seen it on the ground, so they may fly over it")];
    const fields = await ask(`Drop drone ${drone} from the roster?`, "Drop", details, true);
    if (fields) await this.give({ command: "drop", to: [], drone, down: fields.has("down") });
  }

  async kill() {
    const { to, whom } = this;
    const code = await this.give({ command: "kill", to }).catch((error) => error.confirm ?? Promise.reject(error));
    if (await ask(`Stop the motors of ${whom}?`, "Kill motors", ["Whatever is in the air will fall. Confirm within 10 seconds."], true)) {
      await this.give({ command: "kill", to, confirm: code }).catch((error) => {
        throw error.confirm ? new Error("the confirmation came too late, and nothing was killed") : error;
      });
    }
  }

  async control() {
    const holder = this.live().history.state?.operator;
    if (!holder || holder === me) await api("control", { action: holder ? "release" : "take" });
    else if (await ask(`Take control from ${holder}?`, "Take over", ["Their steering stops, and the drones go on with their last order."])) {
      await api("control", { action: "seize" });
    }
  }

  show(role, hint) {
    const { fleet, history: { state }, chosen } = this.live(), holder = state.operator, form = byId("form");
    const who = holder === me ? "You are in control" : holder ? `${holder} is in control` : "Nobody is in control";
    write(byId("operator"), role === "viewer" ? `Watching · ${who}` : who);
    write(byId("control"), holder === me ? "Release" : holder ? "Take over…" : "Take control");
    write(byId("addressed"), this.whom);
    for (const button of document.querySelectorAll("[data-chosen], #everyone")) button.hidden = !chosen.size;
    if (!form.spacing.defaultValue) [form.spacing.defaultValue, form.shape.value] = [fleet.formation.spacing, fleet.formation.shape];
    const idle = document.body.classList.contains("steering") && !state.drones.some((drone) => aloft(drone) && drone.group && !state.routes[drone.id]);
    const prompt = this.aiming ? `Click where ${this.whom} should go` : idle ? "Steering moves a formation or a flock: start one first" : this.#progress || hint;
    write(byId("prompt"), prompt);
    byId("prompt").hidden = !prompt;
  }
}
