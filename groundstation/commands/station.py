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
from groundstation.learning.swarm import model
from onboard import fleetfile
from onboard.keys import Keys


def add_station(parser: argparse.ArgumentParser, port: int = web.PORT, record: Path | None = Path("flights")) -> None:
    parser.add_argument("--port", type=between(0, 65535), default=port, help="for the page; 0 takes any free one")
    parser.add_argument("--record", type=Path, default=record, metavar="FOLDER", help="where to keep the recording")
    parser.add_argument("--headless", action="store_true", help="don't open a browser")


def add_model(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--model", type=Path, metavar="FIT", help="forecast from the start, by what `covey fit` wrote")


def open_browser(url: str, args: argparse.Namespace) -> None:
    if not args.headless:  # opening a browser can block for as long as it runs
        threading.Thread(target=webbrowser.open, args=[url], daemon=True).start()


def announce(running: service.Service, args: argparse.Namespace) -> None:
    say(f"Station: {running.url}")
    say(f"Viewers: {running.viewer_url}")
    if args.record:
        say(f"Recording: {running.recording.path}")
    open_browser(running.url, args)


def configure(parser: argparse.ArgumentParser) -> None:
    add_fleet_file(parser)
    add_station(parser)
    add_model(parser)
    explanation = "this machine's address on a tablet's network; the page is not encrypted there. Default: loopback"
    parser.add_argument("--host", default=web.LOOPBACK, metavar="ADDRESS", help=explanation)


def run(args: argparse.Namespace) -> None:
    fleet, keys = fleetfile.load(args.fleet), Keys.load(args.fleet.parent)
    learned = args.model and model.load(args.model)

    async def main() -> None:
        async with service.serve(fleet, keys, args.record, args.port, args.fleet, args.host) as running:
            running.foresight.adopt(learned)
            announce(running, args)
            await running.run(itertools.repeat(None))

    with contextlib.suppress(KeyboardInterrupt):
        asyncio.run(main())
