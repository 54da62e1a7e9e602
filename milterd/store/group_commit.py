"""Lets many threads share one transaction, and so one wait for the disk.

No thread is set aside for it. Whoever finds the store free commits for all who are waiting, so a
lone message pays for no hand-over.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from threading import Lock
from typing import Generic, TypeVar

Item = TypeVar("Item")


class _Ticket(Generic[Item]):
    __slots__ = ("error", "is_done", "item", "wake")

    def __init__(self, item: Item) -> None:
        self.item = item
        self.is_done = False
        self.error: Exception | None = None
        self.wake = Lock()
        self.wake.acquire()


class GroupCommit(Generic[Item]):
    def __init__(self, commit: Callable[[Iterable[Item]], None]) -> None:
        self._commit = commit
        self._waiting: deque[_Ticket[Item]] = deque()
        self._guard = Lock()
        self._has_leader = False

    def submit(self, item: Item) -> None:
        """Returns once the item is committed, or raises what its transaction raised."""
        ticket = _Ticket(item)
        with self._guard:
            self._waiting.append(ticket)
            must_wait, self._has_leader = self._has_leader, True
        if must_wait:
            ticket.wake.acquire()
        if not ticket.is_done:
            self._lead()
        if ticket.error:
            raise ticket.error

    def _lead(self) -> None:
        group: list[_Ticket[Item]] = []

        def items() -> Iterator[Item]:
            # Drawn late, so that those who come while we wait for the store's lock join in.
            while self._waiting:
                group.append(self._waiting.popleft())
                yield group[-1].item

        try:
            self._commit(items())
        except Exception as error:  # noqa: BLE001 - each waiting thread raises it.
            list(items())
            for ticket in group:
                ticket.error = error
        with self._guard:
            self._has_leader = bool(self._waiting)
            if self._waiting:
                self._waiting[0].wake.release()
        for ticket in group:
            ticket.is_done = True
            ticket.wake.release()
