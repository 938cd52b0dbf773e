"""The lease and roster rules, checked over every case on small fleets."""

import itertools

import numpy as np
import pytest
from msgspec.structs import replace

from onboard.mesh.frames import NEVER, bits
from onboard.mesh.leases import Leases
from onboard.mesh.roster import Roster

TERM, NOW = 10, 100


def lease_violations(drones, holder_majority=None, forgetting=False):
    """Drone 0 holds a lease and drone 1 bounds it. Each other voter has heard an old or a new stamp of drone 0,
    may have restarted since, and has been heard by either, both or neither. The bound must always cover the lease."""
    nodes = drones + (drones % 2 == 0)
    majority, old, new, violations, bounded = nodes // 2 + 1, 20, 60, 0, 0
    for voters in itertools.product(itertools.product([old, new], *[[False, True]] * 3), repeat=nodes - 1):
        if not voters[0][3] or voters[0][1]:
            continue  # the observer hears itself, and its own restart is the same as any other voter's
        holder, observer = Leases(0, drones, 0, TERM), Leases(1, drones, 0, TERM)
        observer.seen[0] = old
        for node, (stamp, restarted, to_holder, to_observer) in enumerate(voters, 1):
            seen, who = np.full((1, drones), NEVER), np.array([node])
            seen[0, 0] = stamp
            if to_holder:
                holder.count(who, np.array([stamp + 1]), np.array([0]), seen)
            seen[0, 0] = old if restarted else stamp
            if to_observer:
                observer.hear(seen)
                observer.count(who, np.array([NOW]), np.array([80 * (restarted and not forgetting)]), seen)
        holder.renew(new + 2, holder_majority or majority)
        expiry, vouched = observer.quiet(NOW, majority)
        bounded += vouched[0] > expiry[0]
        violations += vouched[0] > expiry[0] and holder.until > expiry[0]
    assert bounded
    return violations


@pytest.mark.parametrize("drones", [2, 3, 4, 5])
def test_no_lease_outlasts_the_bound_that_a_peer_puts_on_it(drones):
    assert lease_violations(drones) == 0


def test_control_leases_from_less_than_a_majority_do():
    assert lease_violations(5, holder_majority=2)


def test_control_so_do_leases_if_a_restarted_voter_vouches_for_its_earlier_life():
    assert lease_violations(5, forgetting=True)


def rosters_reached(count, restart=False):
    """Every roster that any node reaches, over every order in which votes can be heard, late or never.

    Nodes 0 and 1 propose different changes at any moment, and tally. A state holds every vote ever sent, since any
    may yet arrive. With `restart`, the last node also loses its memory once, at any moment.
    """
    last = count - 1

    def successors(nodes, sent, may_restart):
        for i, (vote, leading) in enumerate(nodes):
            heard = [(node, theirs) for node, theirs in sent if node != i]
            moves = [("hear", theirs) for theirs in {theirs for _, theirs in heard if not theirs.epoch}]
            moves += [("propose", None)] * (i < 2 and vote.voting and not leading and vote.promised < 256 * (i + 1))
            agreeing = [pair for pair in heard if pair[1].promised == vote.promised]
            moves += [("count", dict(some)) for some in itertools.combinations(agreeing, count // 2) if i < 2]
            for move, argument in moves if vote.voting and not vote.epoch else ():
                roster = Roster(i, 0)
                roster.vote, roster.leading = vote, leading
                arguments = {"hear": [argument], "propose": [], "count": [argument, i if i < 2 else None]}[move]
                getattr(roster, move)(*arguments)
                if (roster.vote, roster.leading) != (vote, leading):
                    yield (
                        (*nodes[:i], (roster.vote, roster.leading), *nodes[i + 1 :]),
                        sent | {(i, roster.vote)},
                        may_restart,
                    )
        if may_restart:  # its old votes lapse, and then it hears the present ones of enough others
            for some in itertools.combinations(range(last), count - count // 2):
                roster = Roster(last, 2**count - 1)
                for node in some:
                    roster.hear(nodes[node][0])
                roster.recover(set(some))
                lapsed = frozenset((node, vote) for node, (vote, _) in enumerate(nodes[:last]))
                yield (*nodes[:last], (roster.vote, 0)), lapsed | {(last, roster.vote)}, False

    first = Roster(0, 2**count - 1)
    first.recover(set(range(count)))
    start = ((first.vote, 0),) * count, frozenset(), restart
    seen, stack, outcomes = {start}, [start], set()
    while stack:
        state = stack.pop()
        outcomes.add(frozenset(bits(vote.members) for vote, _ in state[0] if vote.epoch))
        for nodes, sent, may_restart in successors(*state):
            if not may_restart:  # the nodes that never propose are interchangeable
                order = [
                    0,
                    1,
                    *sorted(range(2, count), key=lambda i: sorted(repr(vote) for node, vote in sent if node == i)),
                ]
                nodes, sent = (
                    tuple(nodes[i] for i in order),
                    frozenset((order.index(node), vote) for node, vote in sent),
                )
            if (nodes, sent, may_restart) not in seen:
                seen.add((nodes, sent, may_restart))
                stack.append((nodes, sent, may_restart))
    return outcomes


@pytest.mark.parametrize(("count", "restart"), [(3, False), (3, True), (4, False), (4, True), (5, False)])
def test_nodes_never_disagree_on_the_next_roster(count, restart):
    everyone = 2**count - 1
    assert rosters_reached(count, restart) == {frozenset(), frozenset([everyone - 1]), frozenset([everyone - 2])}


def test_control_a_proposer_that_ignores_accepted_changes_splits_the_fleet(monkeypatch):
    count = Roster.count

    def forgetful(self, recent, wish):
        before = self.vote
        count(self, recent, wish)
        if self.vote.accepted != before.accepted and not self.vote.epoch:
            self.vote = replace(self.vote, change=wish)

    monkeypatch.setattr(Roster, "count", forgetful)
    assert max(map(len, rosters_reached(3))) == 2


@pytest.mark.parametrize("count", [3, 4, 5, 6])
def test_majorities_of_successive_rosters_always_meet(count):
    def majorities(members):
        nodes = [node for node in range(count) if members >> node & 1]
        return [set(some) for some in itertools.combinations(nodes, Roster(0, members).majority)]

    for members, change in itertools.product(range(1, 2**count), range(count)):
        assert all(a & b for a in majorities(members) for b in majorities(members ^ 1 << change))
