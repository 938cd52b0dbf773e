"""Long computations, in a process of their own. In a thread they would hold up the station's tick."""

import asyncio
import multiprocessing
import os
import signal
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor

from onboard.errors import CoveyError
from onboard.orphans import die_with_parent

NICENESS = 5


class Worker:
    """Starts on first use, and does one job at a time."""

    def __init__(self) -> None:
        self._pool: ProcessPoolExecutor | None = None

    async def run[**P, T](self, job: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        self._pool = self._pool or ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), settle)
        try:
            return await asyncio.wrap_future(self._pool.submit(job, *args, **kwargs))
        except BrokenExecutor:
            self.close()
            raise CoveyError("the station's helper process ended, perhaps for lack of memory; try again") from None

    def close(self) -> None:
        if self._pool:
            self._pool.shutdown(wait=False, cancel_futures=True)
        self._pool = None


def settle() -> None:
    die_with_parent()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the station's to handle
    os.nice(NICENESS)
