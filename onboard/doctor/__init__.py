"""`covey-agent doctor`: why this companion cannot fly yet. Each examination gives findings, and changes nothing."""

from typing import NamedTuple


class Finding(NamedTuple):
    check: str
    seen: str
    fix: str = ""  # empty if all is well
