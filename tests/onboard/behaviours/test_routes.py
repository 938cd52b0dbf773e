import numpy as np
import pytest

from onboard.behaviours.goto import GoTo
from onboard.behaviours.routes import Roadmap
from onboard.fleet import TICK, Fence, Zone
from onboard.safety.fence import Airspace
from tests.teams import MARGIN, box, fly, team_of

CUP = Zone(polygon=((0, -10), (12, -10), (12, 10), (0, 10), (0, 8), (10, 8), (10, -8), (0, -8)))
HORSESHOE = Zone(polygon=((0, 0), (30, 0), (30, 20), (0, 20), (0, 14), (22, 14), (22, 6), (0, 6)))
ROUTES = {
    "out of a concave keep-out": (Fence(keep_out=(CUP,)), 6, 20),
    "into a concave keep-out": (Fence(keep_out=(CUP,)), 20, 6),
    "round overlapping keep-outs": (
        Fence(clearance=0.5, keep_out=(box(8, 12, -12, 2), Zone(centre=(10, 5), radius=5), box(4, 11, 8, 14))),
        0,
        20,
    ),
    "inside a concave keep-in": (Fence(keep_in=(HORSESHOE,)), 3 + 3j, 3 + 17j),
}


def route_length(fence, start, goal):
    roadmap = Roadmap(Airspace(fence), MARGIN)
    turn, beyond = roadmap.next_turn(np.array(start + 0j), np.array(goal + 0j), roadmap.distances(np.array(goal + 0j)))
    return abs(turn - start) + beyond


@pytest.mark.parametrize(("fence", "start", "goal"), ROUTES.values(), ids=ROUTES)
def test_a_drone_follows_its_route_and_keeps_its_margin(fence, start, goal):
    team = team_of([start], [goal], fence)
    track, arrived = fly(team, 30)
    assert arrived.all()
    assert not team.goto.unreachable.any()
    assert Airspace(fence).allows(track, MARGIN).all()
    assert np.abs(np.diff(track[:, 0])).sum() < 1.4 * route_length(fence, start, goal)


@pytest.mark.parametrize("name", ["out of a concave keep-out", "inside a concave keep-in"])
def test_control_without_a_route_it_stops_at_the_fence(name):
    fence, start, goal = ROUTES[name]
    team = team_of([start], [goal], fence)
    team.goto = GoTo(Roadmap(Airspace(Fence()), MARGIN), team.goto.goals, TICK)
    track, arrived = fly(team, 20)
    assert not arrived.any()
    assert Airspace(fence).allows(track, MARGIN).all()


def test_the_route_round_a_circle_is_nearly_the_shortest():
    radius, away = 5 + MARGIN, 20
    shortest = 2 * np.sqrt(away**2 - radius**2) + 2 * radius * np.arcsin(radius / away)  # two tangents and an arc
    assert shortest <= route_length(Fence(keep_out=(Zone(radius=5),)), -away, away) < 1.02 * shortest


@pytest.mark.parametrize(("width", "passable"), [(2.05 * MARGIN, False), (3 * MARGIN, True)])
def test_a_gap_counts_only_if_a_drone_can_fly_through_it(width, passable):
    walls = box(-1, 1, width / 2, 20), box(-1, 1, -20, -width / 2)
    team = team_of([-8 + 5j], [8 + 5j], Fence(keep_in=(box(-15, 15, -10, 10),), keep_out=walls))
    assert fly(team, 20)[1].all() == passable
    assert team.goto.unreachable.all() != passable
