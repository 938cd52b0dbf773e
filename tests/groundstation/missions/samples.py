"""Mission files written from points of the site, and a fleet to fly them."""

import json
from pathlib import Path

import numpy as np
from hypothesis import strategies as st

from groundstation.missions import prepare
from groundstation.template import SITE
from onboard.site import to_globe
from tests.support import stock

EXAMPLES = Path(__file__).parents[3] / "examples" / "missions"
FLEET = stock()
ABREAST = {1: np.array([0.0, -15, -6]), 2: np.array([0.0, 0, -6]), 3: np.array([0.0, 15, -6])}
WORDS = ["", "nan", "-inf", "1e999", "1e308", "-1", "0", "x", '"', ",", ";", "\t", "\n", "\0", "null", "[]", "9" * 400]


def degrees(north, east):
    return list(to_globe(SITE, np.array([north, east, 0.0]))[:2])


def item(command, north=None, east=None, height=0, frame=3, first=0, second=0):
    where = [0, 0] if north is None else degrees(north, east)
    return {"type": "SimpleItem", "command": command, "frame": frame, "params": [first, second, 0, 0, *where, height]}


def plan_text(items, **more):
    return json.dumps({"fileType": "Plan", "version": 1, "mission": {"items": items}, **more})


def csv_text(rows):
    """From rows of t in seconds, x, y, z."""
    return "".join(f"{1000 * t:.0f},{x:.4f},{y:.4f},{z:.4f}\n" for t, x, y, z in rows)


def glide(start, end, seconds=20.0):
    """Rows of a smooth move from rest to rest."""
    t = np.linspace(0, seconds, 101)[:, None]
    return np.hstack([t, start + np.subtract(end, start) * (1 - np.cos(np.pi * t / seconds)) / 2])


def fly(path, content=None, fleet=FLEET, positions=ABREAST, endurance=3000, **place):
    if content is not None:
        path.write_text(content, "utf-8")
    return prepare(path, fleet, positions, endurance=endurance, **place)


def fly_show(folder, tracks, **options):
    for i, rows in enumerate(tracks, 1):
        (folder / f"d{i}.csv").write_text(csv_text(rows))
    return fly(folder, **{"positions": dict(list(ABREAST.items())[: len(tracks)]), **options})


@st.composite
def damaged(draw, text):
    for _ in range(draw(st.integers(1, 3))):
        start = draw(st.integers(0, len(text)))
        text = (
            text[:start] + draw(st.sampled_from(WORDS) | st.text(max_size=3)) + text[start + draw(st.integers(0, 9)) :]
        )
    return text
