"""A flight as JSON messages that Foxglove knows by their schemas' names. Its 3D axes are east, north and up."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from groundstation.flight import Flight
from groundstation.samples import SOURCES, Sample
from groundstation.scene import CAUSES, PHASES, alert_names

LOCATION, POSE, LOG, STATUS = "foxglove.LocationFix", "foxglove.PoseInFrame", "foxglove.Log", "covey.Status"
INFO, WARNING = 2, 3  # foxglove.LogLevel
Json = dict[str, Any]


def _record(**fields: str | Json) -> Json:
    properties = {name: {"type": kind} if isinstance(kind, str) else kind for name, kind in fields.items()}
    return {"type": "object", "properties": properties, "required": list(fields)}


_TIME = {"title": "time", **_record(sec="integer", nsec="integer")}
_VECTOR = _record(x="number", y="number", z="number")
SCHEMAS = {
    LOCATION: _record(
        timestamp=_TIME,
        frame_id="string",
        latitude="number",
        longitude="number",
        altitude="number",
        position_covariance={"type": "array", "items": {"type": "number"}, "minItems": 9, "maxItems": 9},
        position_covariance_type="integer",
    ),
    POSE: _record(
        timestamp=_TIME,
        frame_id="string",
        pose=_record(position=_VECTOR, orientation=_record(x="number", y="number", z="number", w="number")),
    ),
    LOG: _record(timestamp=_TIME, level="integer", message="string", name="string", file="string", line="integer"),
    STATUS: _record(
        timestamp=_TIME,
        phase="string",
        alerts={"type": "array", "items": {"type": "string"}},
        battery="integer",
        fix="integer",
        velocity=_VECTOR,
        source="string",
    ),
}


class Message(NamedTuple):
    stamp: int
    topic: str
    schema: str
    body: Json


def _message(stamp: int, topic: str, schema: str, **body: object) -> Message:
    return Message(stamp, topic, schema, {"timestamp": {"sec": stamp // 1000, "nsec": stamp % 1000 * 10**6}, **body})


def _log(stamp: int, name: str, text: str, level: int = INFO) -> Message:
    return _message(stamp, "/log", LOG, level=level, message=text, name=name, file="", line=0)


def commands(flight: Flight) -> Iterator[Message]:
    for given in flight.orders():
        refused = "".join(f"; drone {i} {answer}" for i, answer in given.answers.items() if answer != "accepted")
        yield _log(given.order.id, given.operator or "station", given.name + refused, WARNING if refused else INFO)


def telemetry(located: Iterable[tuple[Sample, tuple[float, float, float]]]) -> Iterator[Message]:
    phases: dict[int, int] = {}
    for s, (latitude, longitude, altitude) in located:
        name = f"drone_{s.drone}"
        fix = {"latitude": latitude, "longitude": longitude, "altitude": altitude}
        unknown = {"position_covariance": [0] * 9, "position_covariance_type": 0}
        yield _message(s.stamp, f"/{name}/location", LOCATION, frame_id=name, **fix, **unknown)
        # Attitude is not in the telemetry.
        pose = {"position": {"x": s.east, "y": s.north, "z": -s.down}, "orientation": {"x": 0, "y": 0, "z": 0, "w": 1}}
        yield _message(s.stamp, f"/{name}/pose", POSE, frame_id="site", pose=pose)
        status = {"phase": PHASES[s.phase], "alerts": alert_names(s.alerts), "battery": s.battery, "fix": s.fix}
        velocity = {"x": s.v_east, "y": s.v_north, "z": -s.v_down}
        yield _message(s.stamp, f"/{name}/status", STATUS, **status, velocity=velocity, source=SOURCES[s.source])
        if phases.get(s.drone) != s.phase:
            phases[s.drone] = s.phase
            yield _log(s.stamp, name, PHASES[s.phase] + f" ({CAUSES[s.cause]})" * bool(s.cause))
