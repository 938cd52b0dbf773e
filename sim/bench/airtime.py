"""What a fleet's traffic costs one access point: packets and bytes are measured, and airtime is reckoned from them.

The reckoning is 802.11n on a 20 MHz channel at 5 GHz, with no aggregation and no retries. The station is on a cable.
"""

import time

import numpy as np
from msgspec.structs import replace

from groundstation.template import FIRST_PORT
from onboard.fleet import TICK, Fleet
from onboard.keys import Keys
from sim.bench.chorus import Chorus
from sim.bench.namespaces import EVERYONE, host, on_air

CONTENDING = (34 + 7.5 * 9) * 1e-6  # s: DIFS, and the mean of the shortest back-off
ACKNOWLEDGED = CONTENDING + (36 + 16 + 28) * 1e-6  # with the preamble, SIFS and the acknowledgement
UNACKNOWLEDGED = CONTENDING + 20e-6
RATE, BROADCAST_RATE = 65e6 / 8, 24e6 / 8  # bytes a second
HEADER = 54  # bytes that an encrypted Wi-Fi frame adds to an IP packet
WARM_UP, SECONDS = 2.0, 4.0


def load(fleet: Fleet, broadcast: bool, seed: int) -> dict[str, float]:
    """`fleet` is at the addresses of a `network`. Every node sends a frame of a flying formation on every tick."""
    fleet, count = replace(fleet, broadcast=f"{EVERYONE}:{FIRST_PORT}" if broadcast else None), len(fleet.drones)
    frame = Chorus(fleet, Keys.generate(), seed).frames(round(1000 * time.time()), [0])[0]
    with on_air(fleet) as (radio, meshes):
        for seconds in WARM_UP, SECONDS:
            radio.count(cabled=host(count))
            began = time.monotonic()
            for turn in range(round(seconds / TICK) * len(meshes)):
                time.sleep(max(began + turn * TICK / len(meshes) - time.monotonic(), 0.0))
                meshes[turn % len(meshes)].receive()
                meshes[turn % len(meshes)].send(frame)
        counts = {name: np.array(totals) / SECONDS for name, totals in radio.counted().items()}
    # A packet crosses the air from a drone, and again to a drone or to all of them.
    single, to_all = counts["up"] + counts["down"], counts["all"]
    airtime = single @ (ACKNOWLEDGED + HEADER / RATE, 1 / RATE)
    airtime += to_all @ (UNACKNOWLEDGED + HEADER / BROADCAST_RATE, 1 / BROADCAST_RATE)
    packets, size = (single + to_all).tolist()
    figures = {"packets_s": round(packets), "mbit_s": round(8e-6 * size, 1), "airtime": round(float(airtime), 2)}
    return {"frame_bytes": len(frame), **figures}
