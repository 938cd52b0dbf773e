"""Filling a recording's gaps from a black box. Both are stamped in fleet time, so nothing needs aligning."""

import array
import bisect
from pathlib import Path

from groundstation.flight import Flight
from groundstation.recording import SAMPLE_VALUES
from groundstation.samples import OWN_BOX, PEERS_BOX, Sample, Sampler
from onboard import blackbox
from onboard.errors import CoveyError
from onboard.supervisor import Phase

BATCH = 2000  # rows a transaction, so that a running station never waits long for the file


class Merger:
    def __init__(self, flight: Flight) -> None:
        self.flight, self.sampler, self.span = flight, Sampler(flight.fleet), flight.span(radio=True)
        query = f"SELECT stamp FROM samples WHERE drone = ? AND source != {OWN_BOX} ORDER BY stamp"
        self._known = [array.array("q", (row[0] for row in flight.db.execute(query, (i,)))) for i in flight.fleet.ids]

    def count(self) -> int:
        return int(self.flight.db.execute("SELECT count(*) FROM samples WHERE source > 0").fetchone()[0])

    def merge(self, path: Path) -> bool:
        """Add the drone's own ticks, and the frames that it heard from its peers, wherever the radio brought none.

        A flight that began before the recording, or ended after it, is taken whole. False if it is of another flight.
        """
        header, ticks = blackbox.read(path)
        if header.fleet.digest() != self.flight.fleet.digest() or not 0 <= header.node < len(self._known):
            raise CoveyError(f"{path}: it was flown with another fleet file than {self.flight.path}; leave it out")
        (first, last), count, begun = self.span, 0, False
        rows: list[Sample] = []
        for count, tick in enumerate(ticks, 1):  # noqa: B007
            stamp, aloft = round(1000 * tick.now), tick.phase > Phase.CLEARING
            if stamp < first and not aloft:
                rows.clear()
                continue
            if stamp > last and not begun:
                rows.clear()
                break
            if self._lacks(header.node, stamp):
                rows.append(self.sampler.of_tick(header.node, tick))
            for frame in tick.frames:
                if self.sampler.fits(frame) and self._lacks(frame.node, frame.stamp):
                    rows.append(self.sampler.of_frame(frame, PEERS_BOX))
            if stamp > last and not aloft:
                break
            if (begun := stamp >= first) and len(rows) >= BATCH:
                self._write(rows)
        if not begun:
            return False
        self._write(rows)
        with self.flight.db as db:
            row = path.name, header.fleet.ids[header.node], header.software, count
            db.execute("INSERT OR REPLACE INTO boxes VALUES (?, ?, ?, ?)", row)
        return True

    def _lacks(self, node: int, stamp: int) -> bool:
        known = self._known[node]
        place = bisect.bisect_left(known, stamp)
        return place == len(known) or known[place] != stamp

    def _write(self, rows: list[Sample]) -> None:
        # A frame says more than a tick does, so a peer's copy replaces the drone's own, and nothing else is replaced.
        upgrade = f"DELETE FROM samples WHERE drone = ? AND stamp = ? AND source = {OWN_BOX}"
        for start in range(0, len(rows), BATCH):
            with self.flight.db as db:
                batch = rows[start : start + BATCH]
                db.executemany(upgrade, [(row.drone, row.stamp) for row in batch if row.source == PEERS_BOX])
                db.executemany(f"INSERT OR IGNORE {SAMPLE_VALUES}", batch)
        rows.clear()
