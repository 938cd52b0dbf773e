"""Kernel tracking in `covey sitl`, as a user flies it: FOLDER AUTOPILOT [BINARY]. Prints and draws each lap's error."""

import cmath
import json
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from groundstation import flight
from groundstation.learning import logs
from groundstation.swarm import Swarm, address_file
from groundstation.template import fleet_text
from onboard import orders
from onboard.behaviours.trajectory import ROW
from onboard.supervisor import Alert
from sim.eights import along, eight, rms
from tests.groundstation.desks import until

COVEY = sys.executable, "-m", "groundstation.cli"
APART = 14  # m between the two drones
LAPS = "ordinary", "kernel", "kernel_from_recording"


def fly(folder):
    def covey(*words):
        subprocess.run([*COVEY, *words], cwd=folder, check=True, stdout=sys.stderr)

    (folder / "show").mkdir()
    for i in range(2):
        np.savetxt(folder / "show" / f"{i}.csv", eight() * (1000, 1, -1, -0.6) - (0, 0, i * APART, 0), "%.4f", ",")
    swarm = Swarm(folder / "fleet.toml")
    swarm.take_off()
    swarm.release()
    covey("fly", "show")
    covey("calibrate")
    covey("fly", "show", "--tracking", "kernel")
    covey("calibrate", "flights")
    covey("fly", "show", "--tracking", "kernel")
    swarm.follow(offset=(0, APART / 2), tracking="kernel")
    began = time.monotonic()
    while (t := time.monotonic() - began) < 20:
        turn = cmath.exp(0.25j * t)
        point, velocity = 8 * (turn - 1), 2j * turn
        swarm.target(point.real, point.imag, (velocity.real, velocity.imag))
        time.sleep(0.1)
    until(lambda: all("behaviour_silent" in row["alerts"] for row in swarm.drones.values()))
    swarm.land()


def laps(recording):
    """For each lap: the times, paths, estimated positions and alerts of the drones, end to end."""
    log, rows = logs.read(recording), {}
    with flight.opened(flight.latest(recording)) as recorded:
        given = [one.order for one in recorded.orders(skip=("steer", ""))]
    zero = log.orders[0][1].id / 1000 - log.orders[0][0]
    for order in given:
        match order.command:
            case orders.Load(mission, _, piece):
                rows.setdefault((mission, *order.to), []).extend(np.frombuffer(piece, ROW).tolist())
            case orders.Play(mission, _, start):
                parts = []
                for track in log.tracks:
                    path, t = np.array(sorted(rows[mission, track.id])), track.time + zero - start / 1000
                    on = (t >= 0) & (t <= path[-1, 0])
                    parts.append((t[on], along(path, t[on]), track.position[on, :2] @ (1, 1j), track.alerts[on]))
                yield [np.concatenate(part) for part in zip(*parts, strict=True)]


def following(recording):
    """The error of the drones' mean at each report of the target, once they have had 10 s to close in."""
    log = logs.read(recording)
    with flight.opened(flight.latest(recording)) as recorded:
        reports = recorded.db.execute("SELECT stamp, body FROM orders WHERE name = 'target' ORDER BY stamp").fetchall()
    t = np.array([stamp - log.orders[0][1].id for stamp, _ in reports]) / 1000 + log.orders[0][0]
    points = np.array([json.loads(body)[3][1] for _, body in reports]) @ (1, 1j) + 0.5j * APART
    mean = np.mean([np.interp(t, track.time, track.position[:, :2] @ (1, 1j)) for track in log.tracks], 0)
    return (mean - points)[t > t[0] + 10]


def scores(recording):
    fallen = int(Alert.OUTSIDE_SAMPLES | Alert.UNCALIBRATED)
    return {
        name: {"rms_m": round(rms(flown - path), 3), "fallen_back": round(np.mean(alerts & fallen > 0), 3)}
        for name, (_, path, flown, alerts) in zip(LAPS, laps(recording), strict=True)
    } | {"target": {"rms_m": round(rms(following(recording)), 3)}}


def draw(recording, title, path):
    figure = Figure((10, 4), layout="constrained")
    plan, error = figure.subplots(1, 2, width_ratios=(1, 3))
    for name, (t, wanted, flown, _) in zip(LAPS, laps(recording), strict=True):
        first = slice(np.diff(t).argmin() + 1)
        plan.plot(flown[first].imag, flown[first].real, linewidth=1)
        error.plot(t[first], abs(flown - wanted)[first], label=name.replace("_", " "))
    plan.plot(wanted[first].imag, wanted[first].real, "k:", linewidth=1)
    plan.set(xlabel="east, m", ylabel="north, m", aspect="equal")
    error.set(xlabel="time, s", ylabel="estimate's distance from the path, m", ylim=(0, None), title=title)
    error.legend()
    figure.savefig(path, dpi=90)


def main(folder, kind, *binary):
    (fleet := Path(folder, "fleet.toml")).write_text(fleet_text([kind] * 2))
    firmware = [f"--{kind}={Path(path).resolve()}" for path in binary]
    with subprocess.Popen([*COVEY, "sitl", "--headless", "--port", "0", *firmware], cwd=folder) as sitl:
        try:
            until(address_file(fleet).exists)
            fly(Path(folder))
        finally:
            sitl.send_signal(signal.SIGINT)
    draw(Path(folder, "flights"), f"Drone 1, on {'real' if binary else 'simulated'} {kind}", Path(folder, "laps.png"))
    print(json.dumps(scores(Path(folder, "flights"))))


if __name__ == "__main__":
    main(*sys.argv[1:])
