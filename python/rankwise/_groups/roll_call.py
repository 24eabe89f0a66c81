"""Names the ranks that are absent from an exchange, by the marks that the others leave in a store.

A rank leaves a mark only once it has waited for a tick, so a healthy exchange never uses the store.
"""

import threading
import time
from contextlib import suppress

from torch._C._distributed_c10d import Store

TICK = 0.1
# After the deadline: long enough for every rank that waits to have left its mark.
_GRACE = 0.4
# A lost connection shows at once, while sound ranks may still be on their way to the call.
_LONGEST_WAIT_FOR_STRAGGLERS = 10.0


class RollCall:
    def __init__(self, store: Store, rank: int, size: int) -> None:
        # A connection of its own, so that neither the trainer's waits nor ours block the other's.
        self._store = store.clone() if hasattr(store, "clone") else store
        self._keys = [f"mark/{other}" for other in range(size)]
        self._key = self._keys[rank]
        self._exchange = 0
        self._announced = False
        self._store.set(self._key, "ready")

    def next_exchange(self) -> None:
        self._exchange += 1
        self._announced = False

    def announce_wait(self) -> None:
        if not self._announced:
            self._announced = True
            with suppress(RuntimeError):  # The exchange can succeed without the store.
                self._store.set(self._key, f"waiting in {self._exchange}")

    def find_absent(self, deadline: float) -> list[int] | None:
        """None if the store cannot tell."""
        now = time.monotonic()
        until = min(max(deadline, now), now + _LONGEST_WAIT_FOR_STRAGGLERS) + _GRACE
        answers = []

        def ask() -> None:
            with suppress(RuntimeError):
                answers.append(self._take_roll(until))

        # The store blocks if the rank that serves it is the one that has stalled.
        clerk = threading.Thread(target=ask, name="rankwise roll call", daemon=True)
        clerk.start()
        clerk.join(until - now + 10 * TICK)
        return answers[0] if answers else None

    def _take_roll(self, until: float) -> list[int]:
        failed, waiting = f"failed in {self._exchange}", f"waiting in {self._exchange}"
        self._store.set(self._key, failed)
        while True:
            time.sleep(TICK)
            marks = self._read_marks()
            not_failed = [rank for rank, mark in enumerate(marks) if mark != failed]
            if len(not_failed) <= 1 or time.monotonic() >= until:
                # If all arrived, one was lost inside the exchange, and never got to say so.
                return [rank for rank in not_failed if marks[rank] != waiting] or not_failed

    def _read_marks(self) -> list[str]:
        store = self._store
        # Reading a key that is not there would block.
        if store.check(self._keys):
            return [mark.decode() for mark in store.multi_get(self._keys)]
        return [store.get(key).decode() if store.check([key]) else "" for key in self._keys]
