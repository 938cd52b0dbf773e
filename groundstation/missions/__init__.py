"""Routes, shows and fences from other tools' files. docs/missions.md describes the formats and the checks."""

from groundstation.missions.mission import Mission, prepare

__all__ = ["Mission", "prepare"]
