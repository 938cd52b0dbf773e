"""The fleet file's schema, shared by flight, simulation and the station. docs/fleet-file.md describes each field."""

import hashlib
from collections.abc import Iterable
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, field

from onboard.errors import CoveyError

FORMAT = 1
MAX_DRONES = 250  # MAVLink system ids, less those that ground stations use
MAX_CORNERS = 1000
TICK = 0.05  # s
LINK = r"^(serial|tcp|udp|udpout):.+:\d{1,7}$"

Metres = Annotated[float, Meta(ge=-50_000, le=50_000)]
Length = Annotated[float, Meta(gt=0, le=50_000)]
Error = Annotated[float, Meta(ge=0, le=100)]
Rate = Annotated[float, Meta(gt=0, le=1000)]
Seconds = Annotated[float, Meta(ge=0, le=10)]
Patience = Annotated[float, Meta(ge=1, le=3600)]
Percent = Annotated[int, Meta(ge=0, le=100)]
DroneId = Annotated[int, Meta(ge=1, le=MAX_DRONES)]
Address = Annotated[str, Meta(pattern=r"^\d{1,3}(\.\d{1,3}){3}:\d{1,5}$")]
Link = Annotated[str, Meta(pattern=LINK)]
Shape = Literal["line", "grid", "circle", "v", "custom"]
Topology = Literal["line", "ring", "star", "complete", "custom", "distance"]
Law = Literal["p", "pi"]
Method = Literal["analytic", "learned", "both"]
Tracking = Literal["ordinary", "kernel"]


class Section(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A misspelt field is an error, since its default might not be safe for this fleet."""


class Site(Section, frozen=True):
    latitude: Annotated[float, Meta(ge=-85, le=85)]  # degrees
    longitude: Annotated[float, Meta(ge=-180, le=180)]
    altitude: Annotated[float, Meta(ge=-500, le=9000)]  # m above mean sea level; heights count from here


class Safety(Section, frozen=True):
    separation: Length = 2.0  # m, horizontal, between centres
    stacking: Length | None = None  # m; if set, this much vertical distance also counts as separated
    lease: Annotated[float, Meta(ge=0.2, le=5)] = 0.8  # s
    link_delay: Seconds = 0.15  # s, usual age of a peer's state; it sizes formations and gains, not the promise
    clock: Literal["gps", "system"] = "gps"
    clock_error: Seconds = 0.02  # s from true time, on each drone
    traffic_separation: Length = 10.0  # m aimed for from aircraft that don't run Covey


class Avoidance(Section, frozen=True):
    method: Method = "analytic"
    weights: Annotated[str, Meta(pattern=r"^.+\.npz$")] | None = None  # beside the fleet file; Covey's own if absent
    packed: bytes = b""  # those weights, once read, so that black boxes and rehearsals carry them


class Failsafe(Section, frozen=True):
    station_loss: Patience = 60.0  # s without the station before it returns
    peers_loss: Patience = 30.0  # s without a lease before it lands
    position_loss: Patience = 10.0  # s without a position or the autopilot before it lands
    battery_take_off: Percent = 50
    battery_return: Percent = 30
    battery_land: Percent = 15
    return_height: Length = 15.0  # m, of the first drone's autopilot when it returns by itself
    return_step: Length = 3.0  # m more for each next drone


class Zone(Section, frozen=True):
    """A polygon, or a circle. Points are [north, east] in metres."""

    polygon: Annotated[tuple[tuple[Metres, Metres], ...], Meta(max_length=MAX_CORNERS)] = ()
    centre: tuple[Metres, Metres] = (0.0, 0.0)
    radius: Length | None = None


class Fence(Section, frozen=True):
    floor: Metres = 2.0  # m above the site; take-off and landing pass through it
    ceiling: Metres = 120.0
    clearance: Error = 0.0  # m kept from every zone's edge
    keep_in: tuple[Zone, ...] = ()
    keep_out: tuple[Zone, ...] = ()


class Airframe(Section, frozen=True):
    """Defaults are ArduCopter's own. PX4 follows them too."""

    autopilot: Literal["ardupilot", "px4"] = "ardupilot"
    max_speed: Rate = 5.0  # m/s
    max_accel: Rate = 2.5  # m/s², the weakest it can be relied on to brake
    max_jerk: Annotated[float, Meta(gt=0, le=1e6)] = 5.0  # m/s³
    climb_speed: Rate = 1.5  # up and down
    climb_accel: Rate = 1.0
    climb_jerk: Rate = 5.0
    delay: Seconds = 0.1  # s from a setpoint to its first effect
    setpoint_timeout: Seconds = 0.5  # s for which the autopilot flies on after the last setpoint
    position_error: Error = 0.5  # m between the estimate and the truth
    tracking_error: Error = 0.7  # m that wind and imperfect control put between the estimate and the planned path
    height_error: Error = 1.0  # m, estimate and tracking together
    endurance: Annotated[float, Meta(ge=10, le=100_000)] = 900.0  # s of flight on a full battery


class Formation(Section, frozen=True):
    shape: Shape = "circle"
    spacing: Length = 10.0  # m between neighbours
    height: Length = 6.0  # m above the site, after take-off
    offsets: tuple[tuple[Metres, Metres, Metres], ...] = ()  # custom: [north, east, down] for each slot


class Consensus(Section, frozen=True):
    law: Law = "pi"
    graph: Topology = "complete"
    edges: tuple[tuple[DroneId, DroneId], ...] = ()  # custom
    range: Length | None = None  # distance: m within which two slots are neighbours
    gain: Rate | None = None  # 1/s; chosen from the graph, lag and delay if absent
    accessible: tuple[DroneId, ...] = ()  # the drones that the operator steers; all if empty


class Flocking(Section, frozen=True):
    spacing: Length | None = None  # m, typical, to the nearest neighbour; the formation's if absent
    speed: Rate | None = None  # m/s; chosen from the airframes if absent
    range: Length = 100.0  # m that its middle may roam from where it began, or was last steered


class Drone(Section, frozen=True):
    id: DroneId  # its autopilot's MAVLink system id
    address: Address  # where its agent listens, on TCP and UDP
    link: Link = "serial:/dev/serial0:921600"
    airframe: str = "default"
    home: tuple[Metres, Metres] = (0.0, 0.0)  # where simulation puts it


class Fleet(Section, frozen=True):
    format: int
    site: Site
    drones: Annotated[tuple[Drone, ...], Meta(min_length=1, max_length=MAX_DRONES)]
    station: Address = "127.0.0.1:14700"
    broadcast: Address | None = None  # send each beacon once, to here, instead of once to each peer
    behaviour: Annotated[str, Meta(pattern=r"^(.+\.py:\w+|(?i:flocking))$")] | None = None
    failsafe: Failsafe = field(default_factory=Failsafe)
    safety: Safety = field(default_factory=Safety)
    avoidance: Avoidance = field(default_factory=Avoidance)
    fence: Fence = field(default_factory=Fence)
    flocking: Flocking = field(default_factory=Flocking)
    formation: Formation = field(default_factory=Formation)
    consensus: Consensus = field(default_factory=Consensus)
    airframes: dict[str, Airframe] = field(default_factory=lambda: {"default": Airframe()})
    tracking: Tracking = "ordinary"  # of missions and targets, unless the order chooses
    rehearsal: bool = False  # `covey sitl` sets it, so that simulated drones cannot be taken for aircraft

    @property
    def ids(self) -> list[int]:
        return [drone.id for drone in self.drones]

    @property
    def addresses(self) -> list[str]:
        """One for each node of the mesh: the drones in file order, then the station."""
        return [*(drone.address for drone in self.drones), self.station]

    @property
    def script(self) -> str | None:
        """The behaviour, if it is the user's own: "file.py:Class", beside the fleet file."""
        return self.behaviour if ":" in (self.behaviour or "") else None

    @property
    def flown(self) -> dict[int, Airframe]:
        """Each drone's airframe by its id, in file order."""
        return {drone.id: self.airframes[drone.airframe] for drone in self.drones}

    def airframe(self, index: int) -> Airframe:
        return self.airframes[self.drones[index].airframe]

    def must_have(self, ids: Iterable[int]) -> None:
        if strangers := set(ids) - set(self.ids):
            raise CoveyError(f"there is no drone {min(strangers)}; the fleet has {self.ids}")

    def digest(self) -> bytes:
        """A fingerprint of everything that two nodes must agree on to trust each other's frames."""
        airframes = [*self.flown.values()]
        shared = self.site, self.ids, airframes, self.safety, self.failsafe, self.fence, self.consensus, self.behaviour
        return hashlib.blake2s(msgspec.json.encode(shared), digest_size=4).digest()
