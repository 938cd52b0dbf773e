"""A flight's telemetry and orders, in one SQLite file. docs/station.md describes the tables."""

import sqlite3
from datetime import datetime
from importlib.metadata import version
from pathlib import Path

import msgspec

from groundstation.station import Station, measured
from groundstation.tickets import Ticket
from onboard.errors import CoveyError
from onboard.fleet import Fleet

FORMAT = 1
COMMIT_EVERY = 500  # ms
SCHEMA = f"""
PRAGMA user_version = {FORMAT};
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
CREATE TABLE flight (software TEXT, fleet TEXT);
CREATE TABLE samples (
    stamp INTEGER, drone INTEGER, phase INTEGER, alerts INTEGER, battery INTEGER, formation INTEGER,
    north REAL, east REAL, down REAL, v_north REAL, v_east REAL, v_down REAL
);
CREATE TABLE orders (stamp INTEGER PRIMARY KEY, name TEXT, body TEXT);
CREATE TABLE answers (stamp INTEGER, drone INTEGER, answer TEXT, PRIMARY KEY (stamp, drone));
"""


class Recording:
    def __init__(self, folder: Path, fleet: Fleet) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.path = folder / f"{datetime.now():%Y-%m-%d_%H-%M-%S.%f}.sqlite"
        try:
            self._db = sqlite3.connect(self.path)
            self._db.executescript(SCHEMA)
        except sqlite3.Error as error:
            raise CoveyError(f"{self.path}: {error}; choose another folder with --record") from None
        self._db.execute("INSERT INTO flight VALUES (?, ?)", (version("covey"), msgspec.json.encode(fleet).decode()))
        self._db.commit()
        self._committed = 0

    def order(self, ticket: Ticket) -> None:
        body = msgspec.json.encode(ticket.order).decode()
        self._db.execute("INSERT OR REPLACE INTO orders VALUES (?, ?, ?)", (ticket.order.id, ticket.name, body))

    def step(self, station: Station) -> None:
        rows = [
            (
                frame.stamp,
                station.ids[frame.node],
                s.phase,
                s.alerts,
                s.battery,
                s.formation,
                *measured(s).ravel().tolist(),
            )
            for frame in station.news
            if (s := frame.status)
        ]
        self._db.executemany("INSERT INTO samples VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", rows)
        if abs(station.now - self._committed) >= COMMIT_EVERY:
            answers = [
                (t.order.id, i, answer.name.lower()) for t in station.tickets.issued for i, answer in t.answers.items()
            ]
            self._db.executemany("INSERT OR IGNORE INTO answers VALUES (?, ?, ?)", answers)
            self._db.commit()
            self._committed = station.now

    def close(self) -> None:
        self._db.commit()
        self._db.close()
