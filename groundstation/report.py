"""One self-contained HTML file about a recorded flight."""

import base64
from collections import Counter
from collections.abc import Sequence
from datetime import UTC, datetime
from html import escape
from pathlib import Path

import msgspec
import numpy as np

from groundstation import charts
from groundstation.analysis import GAP, Analysis
from groundstation.flight import Flight, Given
from onboard.orders import TakeOff

MAX_GAPS = 100  # listed, longest first
HEAD = """<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<style>
body { max-width: 980px; margin: 32px auto; padding: 0 16px; font: 15px/1.45 system-ui, sans-serif; color: #10151c; }
h1 { margin-bottom: 0; } h2 { margin: 32px 0 8px; } p { color: #434c59; } img { width: 100%; } pre { overflow: auto; }
.cards { display: flex; flex-wrap: wrap; gap: 10px; }
.cards div { flex: 1; padding: 10px 14px; border: 1px solid #c3cad4; border-radius: 8px; white-space: nowrap; }
.cards b { display: block; font-size: 24px; } .cards .bad { border-color: #b3141c; color: #b3141c; }
table { width: 100%; border-collapse: collapse; font-variant-numeric: tabular-nums; }
th, td { padding: 4px 12px 4px 0; border-bottom: 1px solid #dde1e7; text-align: left; }
</style>"""


def write(flight: Flight, path: Path) -> dict[str, object]:
    """Returns the headline figures."""
    analysis = Analysis(flight)
    summary, began = analysis.summary(), datetime.fromtimestamp(analysis.start / 1000, UTC)
    title = f"{'Rehearsal' if flight.fleet.rehearsal else 'Flight'} of {began:%Y-%m-%d %H:%M:%S} UTC"
    boxes = flight.boxes()
    gaps = sorted(analysis.gaps, key=lambda gap: -gap.seconds)[:MAX_GAPS]
    parts = [
        f"{HEAD}<title>{title}</title><h1>{title}</h1>",
        text(f"{flight.path.name}, recorded by Covey {flight.software}. Times are seconds from its start."),
        _cards(analysis, summary),
        "<h2>Tracks</h2>" + picture(charts.tracks(analysis), "Each drone's track from above"),
        "<h2>Separation</h2>" + text(_closest(analysis)),
        picture(charts.separation(analysis), "The distance of the closest pair over time"),
        "<h2>Formation error</h2>" + picture(charts.formation_error(analysis), "Formation error over time"),
        "<h2>Timeline</h2>" + picture(charts.timeline(analysis), "Link gaps, overruns and failsafes of each drone"),
        "<h2>Failsafes</h2>",
        table(["Time (s)", "Drone", "Cause", "Led to", "Alerts"], analysis.failsafes),
        "<h2>Drones that did not cooperate</h2>",
        table(["Time (s)", "Drone", "Reason", "Last seen (s)", "Seen by"], analysis.suspected),
        "<h2>Link gaps</h2>",
        text(f"A gap is over {GAP / 1000} s in which a drone was unheard. At most the {MAX_GAPS} longest are listed."),
        table(
            ["Time (s)", "Drone", "Lasted (s)", "Filled from black boxes"],
            [(*gap[:3], f"{gap.filled:.0%}") for gap in sorted(gaps)],
        ),
        "<h2>Overruns and time in the air</h2>" + _drones(analysis),
        "<h2>Commands</h2>",
        table(["Time (s)", "Command", "Operator", "Answers"], [_order(analysis, given) for given in flight.orders()]),
        "<h2>Black boxes</h2>" + table(["Drone", "File", "Software", "Ticks"], boxes),
        "<h2>Configuration</h2><details><summary>The fleet file as it was flown</summary>",
        f"<pre>{escape(msgspec.json.format(msgspec.json.encode(flight.fleet)).decode())}</pre></details></html>",
    ]
    path.write_text("\n".join(parts), "utf-8", errors="replace")
    return summary | {"black_boxes": len(boxes)}


def _cards(analysis: Analysis, summary: dict[str, object]) -> str:
    def metres(key: str) -> str:
        return "–" if summary[key] is None else f"{summary[key]} m"

    minutes, seconds = divmod((analysis.end - analysis.start) // 1000, 60)
    cards = [
        ("Drones", summary["drones"], False),
        ("Duration", f"{minutes}:{seconds:02}", False),
        ("Closest pair", metres("closest_m"), (analysis.separation < analysis.fleet.safety.separation).any()),
        ("Peak formation error", metres("peak_formation_error_m"), False),
        ("Link gaps", summary["link_gaps"], False),
        ("Overruns", summary["overruns"], False),
        ("Failsafes", summary["failsafes"], bool(analysis.failsafes)),
        ("Not cooperating", summary["suspects"], bool(analysis.suspected)),
    ]
    shown = "".join(f'<div class="{"bad" * bool(bad)}">{name}<b>{value}</b></div>' for name, value, bad in cards)
    return f'<div class="cards">{shown}</div>'


def _closest(analysis: Analysis) -> str:
    if np.isnan(analysis.separation).all():
        return "No two drones were in the air together."
    at = int(np.nanargmin(analysis.separation))
    a, b = (analysis.fleet.ids[i] for i in analysis.pairs[at])
    return (
        f"Drones {a} and {b} came closest: {analysis.separation[at]:.2f} m apart at {analysis.times[at]:.1f} s, "
        "by their own estimates. A drone does not count during a gap that no black box fills."
    )


def _drones(analysis: Analysis) -> str:
    rows = [
        (i, len(t.overruns), t.airborne, t.avoiding, t.unleased, f"{t.battery}%" if t.battery >= 0 else "–")
        for i, t in analysis.tallies.items()
    ]
    return table(["Drone", "Overruns", "Airborne (s)", "Avoiding (s)", "Without a lease (s)", "Battery left"], rows)


def _order(analysis: Analysis, given: Given) -> tuple[object, ...]:
    command = given.order.command
    overrides = (
        f", overriding {', '.join(command.override)}" if isinstance(command, TakeOff) and command.override else ""
    )
    answers = [
        f"{count} accepted" if answer == "accepted" else f"{answer}: " + ", ".join(_who(given, answer))
        for answer, count in Counter(given.answers.values()).items()
    ]
    return (given.order.id - analysis.start) / 1000, given.name + overrides, given.operator, "; ".join(answers)


def _who(given: Given, answer: str) -> list[str]:
    return [drone for drone, said in given.answers.items() if said == answer]


def text(text: str) -> str:
    return f"<p>{escape(text)}</p>"


def picture(svg: bytes, description: str) -> str:
    return f'<img alt="{escape(description)}" src="data:image/svg+xml;base64,{base64.b64encode(svg).decode()}">'


def table(titles: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    def line(tag: str, cells: Sequence[object]) -> str:
        texts = (f"{cell:.1f}" if isinstance(cell, float) else str(cell) for cell in cells)
        return "<tr>" + "".join(f"<{tag}>{escape(text)}</{tag}>" for text in texts) + "</tr>"

    return f"<table>{line('th', titles)}{''.join(line('td', row) for row in rows)}</table>" if rows else text("None.")
