"""What a CSV column holds, from the words of its name. docs/vehicle-models.md gives the rules."""

import re
from typing import NamedTuple

# Each axis word's place in north, east, down, and its sign.
NAMED = {"north": (0, 1), "east": (1, 1), "down": (2, 1), "up": (2, -1), "height": (2, -1)}
FRAMES = {
    "enu": {"x": (1, 1), "y": (0, 1), "z": (2, -1), **NAMED},
    "ned": {"x": (0, 1), "y": (1, 1), "z": (2, 1), **NAMED},
    "nwu": {"x": (0, 1), "y": (1, -1), "z": (2, -1), **NAMED},
}
GLOBE = {"lat": 0, "latitude": 0, "lon": 1, "lng": 1, "longitude": 1, "alt": 2, "altitude": 2}
TIME = {"t", "time", "timestamp", "stamp", "elapsed", "seconds"}
DRONE = {"id", "drone", "uav", "agent", "robot", "vehicle", "sysid", "cf"}
POSITION, VELOCITY = {"p", "pos", "position"}, {"v", "vel", "velocity"}
WANTED, COMMANDED = {"set", "sp", "setpoint", "target", "ref", "des", "desired"}, {"cmd", "command"}
OPERATOR = {"u", "input", "operator", "stick", "steer", "steering"}
FILLER = DRONE | {"meas", "measured", "est", "pose", "linear", "local", "boot"}
OTHER = {"a", "acc", "accel", "acceleration", "jerk", "rate", "angular", "force", "thrust", "q", "err", "error"}
SECONDS = {"s": 1.0, "sec": 1.0, "ms": 1e-3, "msec": 1e-3, "us": 1e-6, "usec": 1e-6, "ns": 1e-9}
METRES = {"m": 1.0, "mps": 1.0, "cm": 0.01, "mm": 0.001, "ft": 0.3048, "feet": 0.3048, "deg": 1.0}
_JOINED = re.compile(r"(p|v|u|pos|vel|cmd)([xyz])$|(v)([ned])$")
_COMPASS = {"n": "north", "e": "east", "d": "down"}


class Column(NamedTuple):
    part: str  # time, drone, phase, position, globe, velocity, steering, or set_ and a kind of setpoint
    drone: int | None = None  # the number in its name
    axis: int = 0
    scale: float = 1.0  # to SI units and the site's directions


def meaning(name: str, frame: str) -> Column | None:
    numbers, words = re.findall(r"\d{1,9}", name), _words(name)
    if len(numbers) > 1 or not words:
        return None
    drone, bare = int(numbers[0]) if numbers else None, words - FILLER - {*SECONDS, *METRES}
    if drone is None:
        if bare and bare <= TIME:
            return Column("time", scale=min(SECONDS.get(word, 1.0) for word in words))
        if words <= DRONE or words == {"phase"}:
            return Column("drone" if words <= DRONE else "phase")
    scale = min(METRES.get(word, 1.0) for word in words)
    if len(bare) == 1 and (word := min(bare)) in GLOBE:
        return Column("globe", drone, GLOBE[word], scale)
    if len(axes := bare & FRAMES[frame].keys()) != 1 or not (part := _part(bare - axes, drone)):
        return None
    axis, sign = FRAMES[frame][axes.pop()]
    return Column(part, drone, axis, sign * scale)


def _words(name: str) -> set[str]:
    words: list[str] = []
    for word in re.findall(r"[a-z]+", name.lower().replace("µ", "u")):
        joined = _JOINED.match(word)
        words += [_COMPASS.get(piece, piece) for piece in joined.groups() if piece] if joined else [word]
    return set(words)


def _part(words: set[str], drone: int | None) -> str | None:
    if words & OTHER:
        return None
    if words & (WANTED | COMMANDED):
        if words & VELOCITY:
            return "set_velocity"
        return "set_position" if words & (WANTED | POSITION) else "set_command"
    if words & OPERATOR and words <= OPERATOR | VELOCITY:
        return "steering" if drone is None else "set_command"
    return "position" if words <= POSITION else "velocity" if words <= VELOCITY else None
