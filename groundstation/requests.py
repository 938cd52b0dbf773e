"""What an operator can ask of the station. In JSON, `command` is the class's name in lower case."""

from typing import Annotated

import msgspec

from onboard.behaviours.trajectory import MAX_ROWS
from onboard.fleet import DroneId, Length, Metres, Rate, Shape, Tracking
from onboard.orders import Bearing, Ending, Level, Point

PIECE = 48  # rows, so that a frame with one piece fits a datagram


class Addressed(msgspec.Struct, kw_only=True, tag_field="command", tag=str.lower, forbid_unknown_fields=True):
    to: tuple[DroneId, ...] = ()  # every drone if empty; for a move, every drone that is flying


class TakeOff(Addressed):
    height: Annotated[float, msgspec.Meta(gt=0, le=1000)] | None = None
    override: tuple[str, ...] = ()  # preflight checks that may fail


class Hold(Addressed):
    pass


class Resume(Addressed):
    pass


class Land(Addressed):
    pass


class Steer(Addressed):
    velocity: Point


class Form(Addressed):
    """Take up a shape. What is left out comes from the fleet file, and the centre from where the drones are."""

    shape: Shape | None = None
    spacing: Length | None = None
    heading: Bearing = 0.0
    centre: Point | None = None


class GoTo(Addressed):
    """Move the drones' mean to a point, keeping their relative positions."""

    point: Point
    speed: Rate = 1000.0


class Swap(Addressed):
    """Send every drone to the opposite side of their mean."""


class Drop(Addressed):
    drone: DroneId
    down: bool = False


class Turn(Addressed):
    """Rotate the drones about their mean, to the right."""

    degrees: Bearing


class Yaw(Addressed):
    degrees: Bearing


class Return(Addressed):
    pass


class Identify(Addressed):
    pass


class Kill(Addressed):
    """The first request only gives a code. The same request with that code stops the motors."""

    confirm: str = ""


class Repair(Addressed):
    pass


class Behave(Addressed):
    pass


class Flock(Addressed):
    """Set off on `heading` as a flock. What is left out comes from the fleet file."""

    heading: Bearing = 0.0
    spacing: Length | None = None
    speed: Rate | None = None


class Excite(Addressed):
    pass


class Load(Addressed):
    """One piece of a drone's timed path. Each row is seconds, north, east, down."""

    mission: Annotated[int, msgspec.Meta(ge=1, le=2**50)]
    first: Annotated[int, msgspec.Meta(ge=0, le=MAX_ROWS)]
    rows: Annotated[
        tuple[tuple[Annotated[float, msgspec.Meta(ge=0, le=1e6)], Metres, Metres, Metres], ...],
        msgspec.Meta(max_length=PIECE),
    ]


class Play(Addressed):
    mission: Annotated[int, msgspec.Meta(ge=1, le=2**50)]
    counts: dict[DroneId, Annotated[int, msgspec.Meta(ge=1, le=MAX_ROWS)]]  # of rows
    ending: Ending = "hold"
    tracking: Tracking | None = None


class Calibrate(Addressed):
    radius: Annotated[float, msgspec.Meta(ge=1, le=200)] = 12.0  # m that each drone may stray


class Learn(Addressed):
    mission: Annotated[int, msgspec.Meta(ge=1, le=2**50)]
    counts: dict[DroneId, Annotated[int, msgspec.Meta(ge=1, le=MAX_ROWS)]]


class Follow(Addressed):
    """Keep the drones' mean at `offset` from the target, each at its present height and place among them."""

    offset: Level = (0.0, 0.0)
    tracking: Tracking | None = None


class Target(Addressed):
    point: Level
    velocity: Level | None = None


class Place(Addressed):
    """Send each drone to a point of its own."""

    points: dict[DroneId, Point]


Move = Form | GoTo | Swap | Turn | Place | Flock
Plain = Hold | Resume | Land | Return | Identify | Repair | Behave | Excite
Request = Plain | Move | TakeOff | Steer | Yaw | Drop | Kill | Load | Play | Calibrate | Learn | Follow | Target
