"""The unicycle of SOCKS on its V-shaped path, controlled from samples alone. Draws unicycle.png."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Circle

from onboard.kernel.model import Form
from sim import unicycle
from sim.eights import rms

rng = np.random.default_rng(0)
policies = {
    "one step, plain, 1,500 samples": unicycle.as_published(rng, Form.PLAIN),
    "one step, invariant, 100 samples": unicycle.as_published(rng, Form.STEERED),
    "look-ahead, 100 samples": unicycle.looking_ahead(model := unicycle.learned(rng, count=100)),
}
tracks = {name: unicycle.drive(policy, rng) for name, policy in policies.items()}
around, infeasible = unicycle.drive_round(model, rng)

figure = Figure((10, 4.7), layout="constrained")
free, constrained = figure.subplots(1, 2, sharex=True, sharey=True)
for axes, drawn in (free, tracks), (constrained, {f"mixed policy, {infeasible} steps infeasible": around}):
    axes.plot(unicycle.TARGETS.imag, unicycle.TARGETS.real, "k.:", label="target")
    for name, track in drawn.items():
        print(label := f"{name}: RMS {rms(track - unicycle.TARGETS):.2f}")
        whole = np.append(unicycle.START[0], track)
        axes.plot(whole.imag, whole.real, ".-", label=label)
    axes.set(xlabel="x", ylabel="y", aspect="equal", ylim=(-0.6, 1.1))
    axes.legend(loc="upper center")
centre, radius = unicycle.OBSTACLE
constrained.add_patch(Circle((centre.imag, centre.real), radius, color="tab:red", alpha=0.3))
free.set_title("As published")
constrained.set_title("With an obstacle as a constraint")
figure.savefig("unicycle.png", dpi=90)
