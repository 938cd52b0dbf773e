"""One operator at a time. The token says who may operate; this says who is operating."""

from onboard.errors import CoveyError

LAPSE = 3.0  # s without a sign of the operator


class BusyError(CoveyError):
    def __init__(self, holder: str) -> None:
        super().__init__(f"{holder!r} is operating; have them release control, or take over in the page")


class Control:
    """`now` is any monotonic time, in seconds."""

    def __init__(self) -> None:
        self._holder, self._seen = "", 0.0

    def holder(self, now: float) -> str | None:
        return self._holder if self._holder and now - self._seen < LAPSE else None

    def take(self, now: float, name: str) -> None:
        if (holder := self.holder(now)) and holder != name:
            raise BusyError(holder)
        self._holder, self._seen = name, now

    def touch(self, now: float, name: str) -> None:
        if self.holder(now) == name:
            self._seen = now

    def release(self, name: str) -> None:
        if self._holder == name:
            self._holder = ""
