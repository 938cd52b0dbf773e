// The swarm's learned model: its tab, the forecast that it gives, and the goal of the assisted go-to.
import { ask, refuse } from "./commands.js";
import { byId, capital, element, fill, write } from "./common.js";
import { address, api } from "./link.js";

const PERIOD = 150, IDLE = 1000; // ms between requests for a forecast, with one and without
const PATIENCE = 300; // s for a fit

export class Learning {
  goal = null; // north and east
  #status = {};

  constructor(commands, live) {
    this.commands = commands;
    byId("excite").onclick = () => this.#excite().catch(refuse);
    byId("learn").onclick = () => this.#fit().catch(refuse);
    byId("assist").onclick = () => this.#toggle();
    byId("model-report").href = address("model/report");
    for (const name of ["goto", "hold", "land", "show-replay"]) byId(name).addEventListener("click", () => this.choose(null));
    addEventListener("keydown", ({ code }) => ["Escape", "KeyH"].includes(code) && this.choose(null));
    if (live) this.#poll();
  }

  get shown() { return { forecast: this.#status.forecast, goal: this.goal }; }
  get choosing() { return document.body.classList.contains("choosing"); }

  get prompt() {
    if (this.choosing) return "Click where the accessible drones' mean should go";
    return this.#status.exciting ? `Exciting the formation: ${Math.ceil(this.#status.exciting)} s` : "";
  }

  choose(goal, choosing = false) {
    this.goal = goal;
    byId("guide").hidden = !goal;
    byId("assist").ariaPressed = document.body.classList.toggle("choosing", choosing) || Boolean(goal);
  }

  #toggle() {
    if (this.goal || this.choosing) this.choose(null);
    else if (this.#status.lacking) refuse(new Error(this.#status.lacking));
    else {
      this.commands.cancel();
      this.choose(null, true);
    }
  }

  async #excite() {
    const details = "For 20 s, or 3 s a drone in a larger swarm, each circles its slot by about a metre at walking pace. Separation is kept, and Hold ends it.";
    if (!await ask("Excite the formation?", "Excite", [details])) return;
    const to = this.commands.live().history.state.drones.filter(({ phase }) => phase === "flying").map(({ id }) => id);
    await this.commands.give({ command: "excite", to });
  }

  async #fit() {
    byId("learn").disabled = true;
    await api("model", {}, PATIENCE).finally(() => { byId("learn").disabled = false; });
  }

  async #poll() {
    this.#status = await api("forecast", null, 2).catch(() => ({ ...this.#status, forecast: null }));
    const { forecast, lacking, fitting, failure, lines = [], report } = this.#status;
    write(byId("learned"), fitting ? "Fitting" : forecast ? "Live" : "", forecast && !fitting ? "pill go" : "pill");
    fill(byId("findings"), [failure, lacking, lines], () => [
      ...(failure ? [element("p", { className: "bad" }, `The last fit failed. ${capital(failure)}.`)] : []),
      ...[...(lacking ? [`No forecast: ${lacking}.`] : []), ...lines].map((text) => element("p", {}, text)),
    ]);
    byId("model-report").hidden = !report;
    setTimeout(() => this.#poll(), forecast ? PERIOD : IDLE);
  }
}
