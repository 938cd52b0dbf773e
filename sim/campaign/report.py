"""What a campaign shows, with exact confidence bounds, as figures and as one HTML file."""

import shlex
from collections import Counter
from collections.abc import Collection
from pathlib import Path
from typing import Any, get_args

from scipy.stats import binomtest, chi2

from groundstation import charts
from groundstation.report import HEAD, picture, table, text
from sim.campaign.sweep import Key, Sweep, label
from sim.referee import TOLERATED, Kind
from sim.trial import Outcome

CONFIDENCE = 0.95
LISTED = 200  # findings, worst first


def figures(outcomes: Collection[Outcome]) -> dict[str, Any]:
    kinds = [{finding.kind for finding in outcome.findings} for outcome in outcomes]
    hours, breached = (
        sum(sorted(outcome.drone_seconds for outcome in outcomes)) / 3600,
        sum("breach" in k for k in kinds),
    )
    failed = sum(bool(found - set(TOLERATED)) for found in kinds)
    # Flights are independent and breaches within one are not, so it is flights that are counted.
    most_breaches = float(chi2.ppf(CONFIDENCE, 2 * breached + 2)) / 2
    return {
        "flights": len(outcomes),
        "drone_hours": round(hours, 2),
        "failed": failed,
        "failed_share_95": [round(float(end), 4) for end in binomtest(failed, len(outcomes)).proportion_ci(CONFIDENCE)],
        "breached": breached,
        "breaches_per_drone_hour_at_most": round(most_breaches / hours, 4) if hours else None,
        "least_spare_m": min(_spare(outcomes), default=None),
        "findings": dict(sorted(Counter(f.kind for outcome in outcomes for f in outcome.findings).items())),
    }


def write(sweep: Sweep, flown: dict[Key, Outcome], folder: Path) -> dict[str, object]:
    settings = {
        f"{number}: {label(setting)}": figures([outcome for key, outcome in flown.items() if key[0] == number])
        for number, setting in enumerate(sweep.settings, 1)
    }
    found = [(finding, key) for key, outcome in flown.items() for finding in outcome.findings]
    found.sort(key=lambda row: (get_args(Kind).index(row[0].kind), row[1]))
    listed = [(f.kind, f.time, f.what, _replay(folder, key)) for f, key in found[:LISTED]]
    whole, path = figures(flown.values()), folder / "report.html"
    titles = "Setting", "Flights", "Drone-hours", "Failed", "Failed, 95%", "Breached", "Per drone-hour, at most"
    axes = charts.new_axes("Closest pair, beyond the fleet's separation (m)", "Flights", 3.0)
    axes.hist(_spare(flown.values()), 40, color=charts.BLUE)
    axes.axvline(0, color=charts.RED, linestyle="--")
    parts = [
        f"{HEAD}<title>Campaign</title><h1>Campaign</h1>",
        text(f"Real agents on simulated autopilots and a simulated radio. Software {sweep.software}."),
        table(titles, [_row(name, row) for name, row in {"All": whole, **settings}.items()]),
        text("The share that failed has a Clopper-Pearson interval, and breaches a one-sided Poisson bound, at 95%."),
        "<h2>Separation</h2>" + picture(charts.svg(axes), "How close each flight came to a breach"),
        "<h2>Findings</h2>" + text(f"{len(found)} in all. At most the worst {LISTED} are listed."),
        table(["Kind", "Time (s)", "What", "Replay"], listed) + "</html>",
    ]
    path.write_text("\n".join(parts), "utf-8", errors="replace")
    result = {**whole, "settings": settings, "report": str(path)}
    if whole["failed"]:
        kind, _, what, replay = listed[0]
        result["failure"] = f"{whole['failed']} of {len(flown)} flights failed; {kind}: {what}; see it with: {replay}"
    return result


def _spare(outcomes: Collection[Outcome]) -> list[float]:
    flights = (outcome.figures for outcome in outcomes if outcome.figures.get("closest_m") is not None)
    return [round(flight["closest_m"] - flight["separation_m"], 2) for flight in flights]


def _row(name: str, row: dict[str, Any]) -> tuple[object, ...]:
    share, rate = "{:.1%} to {:.1%}".format(*row["failed_share_95"]), row["breaches_per_drone_hour_at_most"]
    return name, row["flights"], str(row["drone_hours"]), row["failed"], share, row["breached"], str(rate or "–")


def _replay(folder: Path, key: Key) -> str:
    return shlex.join(["covey", "campaign", f"--out={folder}", "--replay", *map(str, key)])
