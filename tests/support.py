"""Fleets and flights that several tests share."""

from pathlib import Path

import numpy as np
from msgspec.structs import replace

from groundstation.template import fleet_text
from onboard import fleetfile
from sim.faults import Fault
from sim.flights import Operator
from sim.world import World


def stock(count=3, autopilot="ardupilot", **sections):
    """A valid fleet; `safety={"lease": 1}` changes fields of a section."""
    fleet = fleetfile.parse(fleet_text([autopilot] * count))
    return replace(fleet, **{name: replace(getattr(fleet, name), **fields) for name, fields in sections.items()})


class Flight(World):
    """A world with an operator."""

    def __init__(self, fleet, *faults, seed=0, folder=Path()):
        super().__init__(fleet, seed, [Fault.parse(text, fleet) for text in faults], folder)
        self.operator = Operator(self.station, lambda request: self.station.command(request), lambda stage: None)

    def play(self, steps):
        for _ in steps:
            self.step()
        return self

    def airborne(self):
        return self.play(self.operator.take_off())

    def ask(self, request):
        """Every addressed drone's answer, by id."""
        ticket = self.station.command(request)
        while ticket.open(self.station.now):
            self.step()
        return {int(drone): answer for drone, answer in ticket.view(self.station.now)["answers"].items()}

    @property
    def phases(self):
        return [agent.supervisor.phase.name.lower() for _, agent in sorted(self.agents.items())]

    @property
    def truth(self):
        return np.array([autopilot.truth for autopilot in self.autopilots])
