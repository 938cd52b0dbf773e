import argparse
import asyncio

from groundstation.commands.init import add_fleet_size
from groundstation.commands.station import add_station, announce
from groundstation.template import autopilots, fleet_text
from onboard import fleetfile
from sim.commands.sitl import add_faults, add_firmware, binaries, setup
from sim.flights import tour
from sim.scored import fly
from sim.sitl import rehearse


def configure(parser: argparse.ArgumentParser) -> None:
    add_fleet_size(parser, drones=None)
    add_firmware(parser)
    add_faults(parser)
    add_station(parser, port=0, record=None)


def run(args: argparse.Namespace) -> dict[str, object]:
    real = binaries(args)
    kind = "mixed" if len(real) == 2 else next(iter(real), args.autopilot)
    # Real firmware takes a share of a core for each vehicle, and must keep up with real time.
    count = args.drones or (3 if "px4" in real else 5 if real else 8)
    fleet = fleetfile.parse(fleet_text(autopilots(kind, count)))

    async def main() -> dict[str, object]:
        async with rehearse(fleet, setup(args, fleet, real)) as rehearsal:
            announce(rehearsal.service, args)
            return await fly(rehearsal, tour)

    return {"autopilot": f"{kind}, {'real firmware' if real else 'simulated'}", **asyncio.run(main())}
