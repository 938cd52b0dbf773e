"""Reading the audited parameters, and writing them on request. What counts is always the value read back."""

import math
import struct
from collections import deque
from typing import Any

from pymavlink.dialects.v20 import ardupilotmega as mavlink

from onboard.autopilot.audit import Rule

REREAD = 10.0  # s between passes on the ground, since another ground station may change them
RETRY = 1.0  # s between passes while any is unread or being written
WRITE_FOR = 5.0  # s


def as_float(integer: int) -> float:
    """The float32 with an int32's bytes."""
    return float(struct.unpack("<f", struct.pack("<i", integer))[0])


def as_integer(value: float) -> int:
    return int(struct.unpack("<i", struct.pack("<f", value))[0])


class Parameters:
    def __init__(self, rules: list[Rule], mav: Any) -> None:
        self._mav, self._rules = mav, rules
        self._named = {name: rule for rule in rules for name in rule.names}
        self._values: dict[str, float] = {}
        self._queue: deque[str] = deque()
        self._passed = self._write_until = -math.inf
        self.wrong: dict[str, tuple[float, float]] | None = None

    def take(self, message: Any) -> None:
        if (rule := self._named.get(message.param_id)) is None:
            return
        value = as_integer(message.param_value) if rule.integer else round(message.param_value, 4)
        self._values[message.param_id] = value
        if all(self._values.keys() & rule.names for rule in self._rules):
            rows = ((name, value, self._named[name]) for name, value in self._values.items())
            self.wrong = {name: (value, rule.value(name)) for name, value, rule in rows if not rule.passes(name, value)}

    def forget(self) -> None:
        self._values, self.wrong = {}, None

    def step(self, now: float, repair: bool) -> None:
        """Send at most one request. Call it only while disarmed."""
        if repair:
            self._write_until, self._passed = now + WRITE_FOR, -math.inf
        writing = dict(self.wrong or {}) if now < self._write_until else {}
        if not self._queue and now - self._passed > (RETRY if writing or self.wrong is None else REREAD):
            # A name that this firmware lacks gets no reply, so ask for it only until its other name has answered.
            names = (sorted(self._values.keys() & rule.names) or rule.names for rule in self._rules)
            self._queue, self._passed = deque(writing or [name for some in names for name in some]), now
        if not self._queue:
            return
        name, target = self._queue.popleft(), (self._mav.srcSystem, mavlink.MAV_COMP_ID_AUTOPILOT1)
        if name not in writing:
            self._mav.param_request_read_send(*target, name.encode(), -1)
        elif self._named[name].integer:
            self._mav.param_set_send(
                *target, name.encode(), as_float(round(writing[name][1])), mavlink.MAV_PARAM_TYPE_INT32
            )
        else:
            self._mav.param_set_send(*target, name.encode(), writing[name][1], mavlink.MAV_PARAM_TYPE_REAL32)
