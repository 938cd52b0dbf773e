"""Fleet time at the station. A laptop in a field cannot know GPS time, so the drones' stamps set it."""

import math
import statistics

from onboard.mesh.frames import NEVER, Sealer

RESYNC = 0.5  # s of disagreement with the drones at which the station starts afresh
LEAK = 0.001  # s by which an estimate of a clock's offset decays on each frame, to follow drift
FORGET = 5.0  # s after which a silent drone's clock no longer counts


class Timebase:
    def __init__(self, key: bytes) -> None:
        self.now, self.known, self._offset = 0, False, 0.0
        self._open = Sealer(key, b"").open
        self._clocks: dict[int, tuple[int, int, float, float, bool]] = {}  # life, stamp, offset, when, and if on GPS

    def step(self, clock: float, inbox: list[bytes]) -> bool:
        """`clock` is any monotonic time. True if fleet time jumped."""
        for frame in map(self._open, inbox):
            if frame and frame.status:
                life, stamp, offset, *_ = self._clocks.get(frame.node, (0, NEVER, -math.inf))
                if frame.stamp > stamp or (frame.life != life and clock - self._clocks[frame.node][3] > RESYNC):
                    # A stamp is never newer than the present, so the largest recent offset is the best.
                    best = max(frame.stamp / 1000 - clock, offset - LEAK if frame.life == life else -math.inf)
                    self._clocks[frame.node] = frame.life, frame.stamp, best, clock, frame.status.phase > 0
        heard = [(located, offset) for *_, offset, when, located in self._clocks.values() if when > clock - FORGET]
        before = self._offset
        if heard:  # a drone that is still starting may have no GPS time yet
            any_located = any(located for located, _ in heard)
            self._offset = statistics.median_high(offset for located, offset in heard if located == any_located)
        jumped = bool(heard) and (not self.known or abs(self._offset - before) > RESYNC)
        now = round(1000 * (clock + self._offset))
        self.now, self.known = now if jumped else max(now, self.now + 1), self.known or jumped
        return jumped
