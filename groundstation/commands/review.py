import argparse
import asyncio
import contextlib

from groundstation import flight, web
from groundstation.cli import between, say
from groundstation.commands.recorded import add_recording
from groundstation.commands.station import open_browser


def configure(parser: argparse.ArgumentParser) -> None:
    add_recording(parser)
    parser.add_argument("--port", type=between(0, 65535), default=0, help="for the page; by default any free one")
    parser.add_argument("--headless", action="store_true", help="don't open a browser")


def run(args: argparse.Namespace) -> None:
    with flight.opened(flight.latest(args.recording)) as recorded:
        recorded.span()

    async def main() -> None:
        with web.listen(args.port) as listener:
            async with web.serve(listener, recorded.path) as (_, url):
                say(f"Replay: {url}")
                open_browser(url, args)
                await asyncio.Event().wait()

    with contextlib.suppress(KeyboardInterrupt):
        asyncio.run(main())
