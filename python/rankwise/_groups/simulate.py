"""Many ranks in one process."""

import threading
from collections.abc import Callable
from typing import TypeVar

from .. import _core
from .group import Group, adopt

T = TypeVar("T")


def simulate(world_size: int, program: Callable[[Group], T]) -> list[T]:
    """Runs `program(group)` as each of up to 64 ranks, and returns their results in rank order.

    The ranks are threads of this process that take turns, so a run is deterministic. They must wait
    for one another only through rankwise. A rank's exception is raised again here, and a deadlock
    raises rank_absent instead of hanging.
    """
    results: dict[int, T] = {}
    errors: list[BaseException] = []
    running: set[int] = set()
    interrupted, finished = threading.Event(), threading.Event()

    def run_rank(core: _core.Group) -> None:
        try:
            running.add(threading.get_ident())
            if not interrupted.is_set():
                results[core.rank] = program(adopt(core))
        except BaseException as error:
            error.add_note(f"Raised on simulated rank {core.rank} of {world_size}.")
            errors.append(error)
        finally:
            running.discard(threading.get_ident())

    def run_all() -> None:
        try:
            _core.run_ranks(world_size, run_rank)
        except BaseException as error:
            errors.append(error)
        finally:
            finished.set()

    # Only the main thread sees Ctrl-C, so it has to stay in Python.
    scheduler = threading.Thread(target=run_all, name="rankwise simulation", daemon=True)
    try:
        scheduler.start()
        scheduler.join()
    except KeyboardInterrupt:
        interrupted.set()
        for thread in running.copy():
            _core.interrupt(thread)
        finished.wait()
        raise
    if errors:
        raise errors[_core.find_root_cause(errors)]
    return [results[rank] for rank in range(world_size)]
