// Kernel tracking's calibration flight, and following the pointer as a moving target.
import { ask, refuse } from "./commands.js";
import { byId, element, seconds } from "./common.js";
import { send } from "./link.js";

const PERIOD = 100; // ms between reports of the target; the drones brake 2 s after the last
const GRACE = 2; // s for the drones to show that they are following

export function offerTracking(commands, camera) {
  let pointer = null, order = null, followers = [], sending = false;
  const follow = (id) => {
    order = id && { id, seen: seconds() };
    byId("target").ariaPressed = Boolean(id);
  };

  async function calibrate() {
    const { to, whom } = commands, radius = element("input", { type: "number", min: 1, max: 200, step: "any", value: 12, required: true });
    const details = ["For half a minute, each dashes to and fro at its present height, to learn how it responds.", element("label", {}, "Keep within ", radius, "m")];
    if (await ask(`Calibrate ${whom}?`, "Calibrate", details)) await commands.give({ command: "calibrate", to, radius: radius.valueAsNumber });
  }

  async function toggle() {
    const stopping = Boolean(order);
    follow(null);
    if (!stopping) follow((await commands.give({ command: "follow", tracking: byId("tracking").value || null })).id);
    else await commands.give({ command: "hold", to: followers });
  }

  async function report() {
    followers = commands.live().history.state.drones.filter(({ group }) => group === order.id).map(({ id }) => id);
    if (followers.length) order.seen = seconds();
    if (seconds() - order.seen > GRACE) return follow(null); // another order has ended it
    camera.following = false; // the ground must not move under the pointer
    if (!pointer || sending || document.body.classList.contains("replay")) return undefined;
    sending = true;
    return send({ command: "target", point: camera.toSite(pointer) }, 1).finally(() => { sending = false; });
  }

  byId("calibrate").onclick = () => calibrate().catch(refuse);
  byId("target").onclick = () => toggle().catch(refuse);
  camera.canvas.addEventListener("pointermove", ({ offsetX, offsetY }) => { pointer = [offsetX, offsetY]; });
  for (const [source, name] of [[camera.canvas, "pointerleave"], [window, "blur"], [document, "visibilitychange"]]) {
    source.addEventListener(name, () => { pointer = null; });
  }
  setInterval(() => order && report().catch(refuse), PERIOD);
}
