"""The figures of one flight."""

from onboard.supervisor import Phase
from onboard.vectors import Array
from sim.flights import Operator
from sim.world import nearest

ON_THE_GROUND = 0.5  # m above where it started


def summary(operator: Operator, track: Array, failure: str | None) -> dict[str, object]:
    """`track` is the simulator's truth, as (times, drones, 3)."""
    fleet, statuses = operator.station.fleet, operator.station.statuses()
    rise = track[0, :, 2] - track[..., 2]
    down = (rise.max(0) > 2 * ON_THE_GROUND) & (rise[-1] < ON_THE_GROUND)
    landed = sum(
        bool(low) and i in statuses and statuses[i].phase == Phase.READY for i, low in zip(fleet.ids, down, strict=True)
    )
    closest = float(nearest(track, fleet.safety.stacking).min())
    if closest < fleet.safety.separation:
        failure = f"two drones came within {closest:.2f} m of each other"
    suspects = {str(drone): ", ".join(reasons) for drone, reasons in sorted(operator.suspects.items())}
    return {
        "drones": len(fleet.ids),
        "landed": landed,
        "separation_m": fleet.safety.separation,
        "closest_m": round(closest, 2) if len(fleet.ids) > 1 else None,
        "formation_error_m": round(max(operator.errors), 3) if operator.errors else None,
        **({"suspects": suspects} if suspects else {}),
        **({"failure": failure} if failure else {}),
    }
