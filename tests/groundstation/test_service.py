import asyncio

from msgspec.structs import replace

from groundstation import service
from groundstation.swarm import address_file
from onboard.keys import Keys
from sim.sitl import free_ports
from tests.support import stock


def test_a_killed_stations_token_passes_only_to_one_with_the_same_keys(tmp_path):
    file, (drone, station) = tmp_path / "fleet.toml", free_ports(2)
    fleet = stock(1)
    drones = (replace(fleet.drones[0], address=f"127.0.0.1:{drone}"),)
    fleet = replace(fleet, drones=drones, station=f"127.0.0.1:{station}")

    async def token(keys, left=None):
        if left:
            address_file(file).write_text(f"http://127.0.0.1:1/#{left}")
        async with service.serve(fleet, keys, tmp_path, 0, file) as serving:
            return serving.url.partition("#")[2]

    rehearsal, real = Keys.generate(), Keys.generate()
    left = asyncio.run(token(rehearsal))
    assert asyncio.run(token(rehearsal, left)) == left
    assert asyncio.run(token(real, left)) != left
    assert asyncio.run(token(rehearsal)) != left  # after a clean stop
