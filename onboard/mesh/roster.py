"""The roster: whose echoes count towards a majority. It changes by one node at a time, by a majority of the old one.

Majorities of two successive rosters then always share a node. Each change is one round of Paxos (Lamport, 1998), run
by gossip: every frame carries its sender's vote, and there is no other message and no lasting leader.
"""

from collections.abc import Mapping

from msgspec.structs import replace

from onboard.mesh.frames import Vote, bits, mask

BALLOTS = 256  # a ballot is round · BALLOTS + the proposer's node, so no two nodes use the same one


class Roster:
    def __init__(self, node: int, members: int) -> None:
        self.node, self.vote = node, Vote(0, mask(members))
        self.leading = 0  # the ballot that this node opened, in this life

    def __contains__(self, node: int) -> bool:
        return bool(bits(self.vote.members) >> node & 1)

    def __len__(self) -> int:
        return bits(self.vote.members).bit_count()

    @property
    def majority(self) -> int:
        return len(self) // 2 + 1

    def hear(self, theirs: Vote) -> None:
        if theirs.epoch > self.vote.epoch:
            self._begin(theirs.epoch, theirs.members)
        if theirs.epoch == self.vote.epoch and theirs.promised:
            mine = self.vote = replace(self.vote, promised=max(self.vote.promised, theirs.promised))
            # Until it votes, a restarted node also takes back what it may have accepted and forgotten.
            if theirs.accepted > mine.accepted and (theirs.accepted == mine.promised or not mine.voting):
                self.vote = replace(mine, accepted=theirs.accepted, change=theirs.change)

    def recover(self, heard: set[int]) -> None:
        """Start voting once `heard`, the nodes heard since its old votes lapsed, meet every majority it was part of."""
        others = sum(node in self for node in heard - {self.node})
        if others >= min(len(self) - self.majority + 1, len(self) - (self.node in self)):
            self.vote = replace(self.vote, voting=True)

    def propose(self) -> None:
        self.leading = (self.vote.promised // BALLOTS + 1) * BALLOTS + self.node
        self.vote = replace(self.vote, promised=self.leading)

    def count(self, recent: Mapping[int, Vote], wish: int | None) -> None:
        """Act on the votes of the last lease. `wish` is the node that this one would add or remove."""
        mine = self.vote
        if not (mine.promised and mine.voting):
            return
        votes = [
            vote
            for node, vote in {**recent, self.node: mine}.items()
            if node in self and vote.voting and (vote.epoch, vote.promised) == (mine.epoch, mine.promised)
        ]
        if len(votes) < self.majority:
            return
        newest = max(votes, key=lambda vote: vote.accepted)
        if sum(vote.accepted == mine.promised for vote in votes) >= self.majority:
            self._begin(mine.epoch + 1, mask(bits(mine.members) ^ 1 << newest.change))
        elif self.leading == mine.promised != mine.accepted:
            change = newest.change if newest.accepted else wish  # what may have been decided comes first
            if change is not None:
                self.vote = replace(mine, accepted=mine.promised, change=change)

    def _begin(self, epoch: int, members: bytes) -> None:
        self.vote, self.leading = Vote(epoch, members, self.vote.voting), 0
