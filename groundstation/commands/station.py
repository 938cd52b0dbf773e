import argparse
import asyncio
import contextlib
import itertools
import threading
import webbrowser
from pathlib import Path

from groundstation import service, web
from groundstation.cli import between, say
from groundstation.commands.init import add_fleet_file
from onboard import fleetfile
from onboard.keys import Keys


def add_station(parser: argparse.ArgumentParser, port: int = web.PORT, record: Path | None = Path("flights")) -> None:
    parser.add_argument("--port", type=between(0, 65535), default=port, help="for the page; 0 takes any free one")
    parser.add_argument("--record", type=Path, default=record, metavar="FOLDER", help="where to keep the recording")
    parser.add_argument("--headless", action="store_true", help="don't open a browser")


def announce(running: service.Service, args: argparse.Namespace) -> None:
    say(f"Station: {running.url}")
    if args.record:
        say(f"Recording: {running.recording.path}")
    if not args.headless:  # opening a browser can block for as long as it runs
        threading.Thread(target=webbrowser.open, args=[running.url], daemon=True).start()


def configure(parser: argparse.ArgumentParser) -> None:
    add_fleet_file(parser)
    add_station(parser)


def run(args: argparse.Namespace) -> None:
    fleet, keys = fleetfile.load(args.fleet), Keys.load(args.fleet.parent)

    async def main() -> None:
        async with service.serve(fleet, keys, args.record, args.port, args.fleet) as running:
            announce(running, args)
            await running.run(itertools.repeat(None))

    with contextlib.suppress(KeyboardInterrupt):
        asyncio.run(main())
