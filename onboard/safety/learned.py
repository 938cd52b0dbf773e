"""The learned stage of avoidance: it bends the wanted velocity before the barrier filter. No promise rests on it."""

from functools import cache
from pathlib import Path

import numpy as np

from onboard import arrays
from onboard.errors import CoveyError, naming
from onboard.safety.network import WIDTH, Neighbours, Own, Weights, evaluate, shapes
from onboard.safety.plans import beside
from onboard.vectors import Array

KIND, FORMAT = "barrier", 1
SHIPPED = Path(__file__).with_name("barrier.npz")
NEAREST = 16
LARGEST = 1e3  # of any weight; trained ones are under 10
_PACKED = np.dtype([(name, "<f4", shape) for name, shape in shapes(WIDTH).items()])
_REMEDY = "give a file that `covey train barrier` wrote"


def read(path: Path) -> bytes:
    """The weights in a model file, packed so that a fleet can carry them into black boxes and rehearsals."""
    stored, packed = arrays.load(path, KIND, FORMAT), np.zeros((), _PACKED)
    with naming(path):
        for name, shape in shapes(WIDTH).items():
            if name not in stored or stored[name].shape != shape or stored[name].dtype != np.float32:
                raise CoveyError(f"{name}: expected a {shape} array of float32; {_REMEDY}")
            packed[name] = stored[name]
        unpacked(packed.tobytes())
    return packed.tobytes()


@cache
def unpacked(packed: bytes) -> Weights:
    if len(packed) != _PACKED.itemsize or not (np.abs(np.frombuffer(packed, "<f4")) <= LARGEST).all():
        raise CoveyError(f"the weights are incomplete, or not all within ±{LARGEST:g}; {_REMEDY}")
    layers = np.frombuffer(packed, _PACKED)[0]
    return {name: layers[name].astype(float) for name in shapes(WIDTH)}


def advice(
    weights: Weights, level: Array, wanted: Array, others: Array, owner: Array, tick: float
) -> tuple[Array, Array]:
    """For each drone, what to add to its wanted velocity, and its barrier: the least over its nearest neighbours.

    `level` holds horizontal bodies. Plan `others[k]` concerns drone `owner[k]`. `tick` is the time from a neighbour's
    change of course to the first effect of the answer.
    """
    if not len(owner):
        return np.zeros(len(level), complex), np.full(len(level), np.inf)
    velocity = others["velocity"]
    offset = others["lead"] - others["lag"] * velocity - level["position"][owner]
    if others["span"].any():  # the region of a silent peer
        offset = -beside(0 * offset, offset, others["span"])
    keep, burden = others["margin"] + level["margin"][owner], others["burden"]
    if len(level) > 1 or len(owner) > NEAREST:
        rows = _nearest(np.abs(offset) - keep, owner, len(level))
        seen = Neighbours(offset[rows], velocity[rows], keep[rows], burden[rows], rows >= 0)
    else:
        seen = Neighbours(offset[:, None], velocity[:, None], keep[:, None], burden[:, None], np.ones(1, bool))
    own = Own(level["velocity"], level["command"], wanted, level["speed"], level["accel"], level["lag"], tick)
    push, barrier = evaluate(np, weights, own, seen)
    return push, barrier.min(0, where=seen.present, initial=np.inf)


def _nearest(gap: Array, owner: Array, drones: int) -> Array:
    """The rows of each drone's nearest neighbours, as (neighbours, drones), and −1 where it has fewer."""
    order = np.lexsort((gap, owner))
    drone = owner[order]
    rank = np.arange(len(drone)) - drone.searchsorted(drone)
    rows = np.full((rank.max() + 1, drones), -1)
    rows[rank, drone] = order
    return rows[:NEAREST]
