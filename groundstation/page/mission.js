// Flying a checked mission as `Swarm.fly` does: upload each path, go to its start, and play it.
import { byId, words } from "./common.js";
import { api } from "./link.js";

const PIECE = 48; // rows in one order
const UPLOADS = 3; // at once; a browser has only six connections, and Hold needs one
const PATIENCE = 180; // s to reach the start

async function accepted(body) {
  const reply = await api("commands", body), refusal = Object.entries(reply.answers).find(([, answer]) => answer !== "accepted");
  if (refusal) throw new Error(`the mission has not begun: drone ${refusal[0]} answered ${words(refusal[1])} to ${body.command}`);
  return reply;
}

// `signal` ends it before its next order. `drones()` gives the live rows, and `say` takes the progress.
export async function flyMission({ paths, summary }, { signal, drones, say }) {
  const mission = 1 + Math.floor(Math.random() * 2 ** 48), to = Object.keys(paths).map(Number);
  const each = (value) => Object.fromEntries(to.map((id) => [id, value(paths[id])]));
  const pieces = to.flatMap((id) => Array.from({ length: Math.ceil(paths[id].length / PIECE) }, (_, i) => (
    { command: "load", to: [id], mission, first: i * PIECE, rows: paths[id].slice(i * PIECE, (i + 1) * PIECE) })));
  for (let done = 0; done < pieces.length; done += UPLOADS) {
    say(`Uploading the mission: ${Math.round((100 * done) / pieces.length)}%`);
    await Promise.all(pieces.slice(done, done + UPLOADS).map(accepted));
    signal.throwIfAborted();
  }
  say("Going to the start of the mission");
  const { id: move } = await accepted({ command: "place", points: each((rows) => rows[0].slice(1)) });
  for (let waited = 0; ; waited += 0.5) {
    await new Promise((resolve) => { setTimeout(resolve, 500); });
    signal.throwIfAborted();
    const late = drones().filter(({ id, group }) => to.includes(id) && group !== move);
    const stopped = late.find(({ phase, alerts }) => phase !== "flying" || alerts.includes("unreachable") || waited > PATIENCE);
    if (stopped) throw new Error(`the mission has not begun: drone ${stopped.id} did not reach its start`);
    if (!late.length) break;
  }
  const tracking = byId("tracking").value || null;
  await accepted({ command: "play", mission, counts: each((rows) => rows.length), ending: summary.ending, tracking }).catch(async (error) => {
    if (!signal.aborted) await api("commands?wait=false", { command: "hold", to }); // the others must not fly it without that drone
    throw error;
  });
}
