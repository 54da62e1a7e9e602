"""Lets many threads share one transaction, and so one wait for the disk.

No thread is set aside for it. Whoever finds the store free commits for all who are waiting, so a
lone message pays for no hand-over.
"""

import time
from collections.abc import Callable
from threading import Lock
from typing import Generic, TypeVar

Item = TypeVar("Item")

# Under load, a short wait makes groups larger, and each message cheaper.
GATHER_SECONDS = 0.001


class _Ticket(Generic[Item]):
    __slots__ = ("error", "is_done", "item", "wake")

    def __init__(self, item: Item) -> None:
        self.item = item
        self.is_done = False
        self.error: Exception | None = None
        self.wake = Lock()
        self.wake.acquire()


class GroupCommit(Generic[Item]):
    def __init__(self, commit: Callable[[list[Item]], None]) -> None:
        self._commit = commit
        self._waiting: list[_Ticket[Item]] = []
        self._guard = Lock()
        self._has_leader = False
        self._is_busy = False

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
        if self._is_busy:
            time.sleep(GATHER_SECONDS)
        with self._guard:
            group, self._waiting = self._waiting, []
        self._is_busy = len(group) > 1
        try:
            self._commit([ticket.item for ticket in group])
        except Exception as error:  # noqa: BLE001 - each waiting thread raises it.
            for ticket in group:
                ticket.error = error
        with self._guard:
            self._has_leader = bool(self._waiting)
            if self._waiting:
                self._waiting[0].wake.release()
        for ticket in group:
            ticket.is_done = True
            ticket.wake.release()
