// The newest state, and the minute before it for trails and plots.
export const SPAN = 60; // s
const STEP = 0.25; // s between the states kept
const RECENT = 5; // s over which the filter's intervention is averaged

export class History {
  state = null;
  past = [];
  #filter = new Map();

  add(state) {
    const elapsed = state.time - (this.state?.time ?? state.time);
    if (elapsed < 0 || elapsed > SPAN) [this.past, this.#filter] = [[], new Map()];
    this.state = state;
    const weight = Math.min(Math.max(elapsed, 0) / RECENT, 1);
    for (const { id, alerts } of state.drones) this.#filter.set(id, this.filter(id) + weight * (alerts.includes("avoiding") - this.filter(id)));
    if (state.time - (this.past.at(-1)?.time ?? -Infinity) >= STEP - 0.01) this.past.push(digest(state));
    while (this.past[0].time < state.time - SPAN) this.past.shift();
  }

  filter(id) { return this.#filter.get(id) ?? 0; }
}

function digest(state) {
  const heard = state.drones.filter((drone) => drone.position);
  const most = (values) => (values.length ? Math.max(...values) : null);
  const charges = heard.map((drone) => drone.battery).filter((charge) => charge >= 0);
  return {
    time: state.time,
    positions: state.drones.map((drone) => drone.position),
    closest: state.closest?.distance ?? null,
    error: state.formation_error,
    speed: most(heard.map((drone) => Math.hypot(...drone.velocity))),
    age: most(heard.map((drone) => drone.age)),
    battery: charges.length ? Math.min(...charges) : null,
  };
}
