"""Fleet time: the monotonic clock plus an offset that follows the shared source, and never jumps in flight."""

SLEW = 0.002  # s per s
JUMP = 0.1  # s of disagreement beyond which a drone on the ground resets its clock


class FleetClock:
    def __init__(self, offset: float) -> None:
        self.offset, self._set = offset, False

    def follow(self, offset: float, elapsed: float, may_jump: bool) -> bool:
        """Move towards the source's offset. True if that was a jump, after which no earlier stamp means anything."""
        error = offset - self.offset
        jump, self._set = may_jump and abs(error) > (JUMP if self._set else SLEW), True
        self.offset += error if jump else max(-SLEW * elapsed, min(error, SLEW * elapsed))
        return jump
