"""Where flights are flown: on this machine's cores, or on a Dask cluster."""

import contextlib
import itertools
import multiprocessing
import signal
from collections.abc import Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Executor, Future, ProcessPoolExecutor, wait

import msgspec

from onboard.errors import CoveyError
from onboard.orphans import die_with_parent
from sim.campaign.sweep import Key, Sweep, work
from sim.trial import Outcome

AHEAD = 2000  # flights queued at once, which is enough for any cluster and keeps memory flat
CONNECT = 10  # s


@contextlib.contextmanager
def local(cores: int | None) -> Iterator[Executor]:
    pool = ProcessPoolExecutor(cores, multiprocessing.get_context("spawn"), _become_worker)
    try:
        yield pool
    except BrokenExecutor:
        raise CoveyError("a worker was killed; run the same command again to go on") from None
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
        for worker in multiprocessing.active_children():  # a flight can take minutes, and Ctrl-C must not
            worker.terminate()


@contextlib.contextmanager
def cluster(address: str) -> Iterator[Executor]:
    """The scheduler gives the flights of a worker that dies to another."""
    from distributed import Client

    try:
        client = Client(address, timeout=CONNECT, set_as_default=False)
    except OSError, ValueError:
        raise CoveyError(f"--dask: no scheduler answers at {address}; write it like tcp://10.0.0.5:8786") from None
    with client:
        yield client.get_executor()


def outcomes(executor: Executor, sweep: Sweep, keys: Iterable[Key]) -> Iterator[tuple[Key, Outcome]]:
    """In the order in which they finish."""
    encoded, waiting = msgspec.json.encode(sweep), iter(keys)
    flying: dict[Future[bytes], Key] = {}
    while True:
        flying |= {executor.submit(work, encoded, key): key for key in itertools.islice(waiting, AHEAD - len(flying))}
        if not flying:
            return
        for future in wait(flying, return_when=FIRST_COMPLETED).done:
            yield flying.pop(future), msgspec.json.decode(future.result(), type=Outcome)


def _become_worker() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    die_with_parent()
