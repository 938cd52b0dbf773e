"""Orders on their way: signed, repeated until answered, and then kept for the operator to see."""

from dataclasses import dataclass, field
from typing import Any

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from onboard import orders
from onboard.errors import CoveyError
from onboard.orders import Answer, Order

ORDER_LIFE, STEER_LIFE = 5000, 500  # ms
MAX_PENDING, KEPT = 8, 20  # orders being repeated, and remembered
URGENT = orders.Hold, orders.Land, orders.Kill


@dataclass(eq=False)
class Ticket:
    """An order, and who has answered it."""

    name: str
    order: Order
    signed: bytes
    answers: dict[int, Answer] = field(default_factory=dict)
    withdrawn: bool = False

    def open(self, now: int) -> bool:
        return now <= self.order.expires and len(self.answers) < len(self.order.to) and not self.withdrawn

    def view(self, now: int) -> dict[str, Any]:
        missing = "waiting" if self.open(now) else "no_answer"
        answers = {str(i): self.answers[i].name.lower() if i in self.answers else missing for i in self.order.to}
        return {"id": self.order.id, "command": self.name, "answers": answers}


class Tickets:
    def __init__(self, key: Ed25519PrivateKey) -> None:
        self._key, self._last_id = key, 0
        self.issued: list[Ticket] = []
        self._steering: Ticket | None = None

    def issue(self, now: int, name: str, to: tuple[int, ...], command: orders.Command, alone: bool) -> Ticket:
        steering, pending = isinstance(command, orders.Stream), [old for old in self.issued if old.open(now)]
        if len(pending) >= MAX_PENDING and not steering:
            if not isinstance(command, URGENT):
                raise CoveyError(f"{MAX_PENDING} commands are still waiting for answers; try again in a few seconds")
            pending[0].withdrawn = True  # stopping must always get through
        self._last_id = max(now, self._last_id + 1)
        order = Order(self._last_id, now + (STEER_LIFE if steering else ORDER_LIFE), to, command, alone)
        ticket = Ticket(name, order, orders.sign(order, self._key))
        if steering:
            self._steering = ticket
        else:
            self.issued = [*(old for old in self.issued if old in pending or old in self.issued[1 - KEPT :]), ticket]
        return ticket

    def answered(self, drone: int, answers: list[tuple[int, Answer]]) -> None:
        for ticket in self.issued if answers else ():
            if drone in ticket.order.to and (answer := dict(answers).get(ticket.order.id)) is not None:
                ticket.answers[drone] = answer

    def pending(self, now: int) -> list[bytes]:
        return [ticket.signed for ticket in (*self.issued, self._steering) if ticket and ticket.open(now)]

    def withdraw(self) -> None:
        for ticket in self.issued:
            ticket.withdrawn = True
