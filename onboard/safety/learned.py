"""The learned stage of avoidance: it bends the wanted velocity before the barrier filter. No promise rests on it."""

from functools import cache
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from onboard import arrays
from onboard.errors import CoveyError, naming
from onboard.fleet import Fleet
from onboard.safety.network import WIDTH, Neighbours, Own, Weights, evaluate, shapes
from onboard.safety.plans import beside
from onboard.vectors import Array

KIND, FORMAT = "barrier", 1
SHIPPED = Path(__file__).with_name("barrier.npz")
NEAREST = 16
LARGEST = 1e3  # of any weight; trained ones are under 10
_PACKED = np.dtype([(name, "<f4", shape) for name, shape in shapes(WIDTH).items()])
_OWN = list(Own._fields[:-2])  # those that a body holds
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


def with_weights(fleet: Fleet, folder: Path) -> Fleet:
    """The fleet, carrying the weights that its file names."""
    settings = fleet.avoidance
    with naming("avoidance.weights"):
        if settings.weights and settings.method == "analytic":
            raise CoveyError('the analytic method has none; set method to "learned" or "both", or remove them')
        if settings.packed:
            unpacked(settings.packed)
        elif settings.weights:
            return replace(fleet, avoidance=replace(settings, packed=read(folder / settings.weights)))
    return fleet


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
    if len(level) == 1 and len(owner) <= NEAREST:  # in flight, where scalars and flat arrays save a third of the time
        own = Own._make((*level[_OWN].item(), wanted.item(), tick))
        push, barrier = evaluate(np, weights, own, Neighbours(offset, velocity, keep, burden, True))
        return np.array([push]), barrier.min(keepdims=True)
    rows = _nearest(np.abs(offset) - keep, owner, len(level))
    seen = Neighbours(offset[rows], velocity[rows], keep[rows], burden[rows], rows >= 0)
    push, barrier = evaluate(np, weights, Own._make((*(level[name] for name in _OWN), wanted, tick)), seen)
    return push, barrier.min(0, where=seen.present, initial=np.inf)


def _nearest(gap: Array, owner: Array, drones: int) -> Array:
    """The rows of each drone's nearest neighbours, as (neighbours, drones), and −1 where it has fewer."""
    order = np.lexsort((gap, owner))
    drone = owner[order]
    rank = np.arange(len(drone)) - drone.searchsorted(drone)
    rows = np.full((rank.max() + 1, drones), -1)
    rows[rank, drone] = order
    return rows[:NEAREST]
