"""One pass over a dataset."""

import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, Self, TypeVar

from .. import _core
from .._data.rows import from_rows, to_rows, with_tuples
from .._entry_points import uncompiled
from .._errors import InputError, WrongArgument, warn_of
from .._groups.group import Group, Guard
from .._types import Array, Ids, Values
from . import checkpoint
from .over import batches_with_rows
from .results import Chunk, EvaluationResult, Fields
from .steps import Turns, listed

T = TypeVar("T")


class Batch(_core.Batch):
    """The rows of one batch.

    It has the verbs of Metrics, for values with an entry for each row in their first dimension. It
    is valid until its evaluation flushes, finishes or is discarded. As a context manager it rolls
    itself back if the body raises, so that the batch can be tried again.
    """

    def __init__(self, evaluation: "Evaluation", ids: Ids | None, part: Values | None) -> None:
        super().__init__(evaluation._core, ids, part)
        self._collated_lists: dict[int, object] = {}
        self._ids = ids
        self._filler = False

    @property
    def ids(self) -> list[Any] | None:
        """The id of each row. None if they were left to a plan."""
        return None if self._ids is None else listed(self._ids)

    @property
    def filler(self) -> bool:
        """Whether `over` yields this batch only to keep ranks in step. It then keeps nothing."""
        return self._filler

    def collect(self, name: str, entries: object) -> None:
        """Keeps an entry for each row, which comes back as the kind that it is.

        Give an array, a tensor or a list, or a dict or tuple of these. The items of a list may be
        arrays and tensors of any lengths, numbers, strings, bytes, None, or containers of these.
        """
        if self._collated_lists:
            entries = with_tuples(entries, self._collated_lists)
        _core.collect(self, name, to_rows(name, entries))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if error is None:
            return
        try:
            self.discard()
        except InputError as refusal:
            error.add_note(f"The batch was not rolled back. {refusal}")


class Evaluation(Guard):
    """One pass over a dataset, in which each sample counts once and comes back in dataset order.

    Ranks may have any number of batches, or none. As a context manager it is the group's guard: an
    exception on one rank reaches all. All ranks must give the same options, apart from `shard`.

    Args:
        size: The number of samples, whose ids run from 0 to size - 1 unless they are strings.
            Without it or a plan, a missing id goes unnoticed.
        plan: How the loader shards the samples. Batches then need no ids, and metrics take
            constant memory.
        allow_missing: List missing ids in the coverage instead of raising, as drop_last needs.
        allow_repeats: Drop copies of a row wherever they are, not only where samplers pad.
        shard: This rank's data-parallel rank in the plan, if that is not its rank in the group.
        root: The one rank that collected rows go to. Without it, they go to all.
        sink: Takes the rows as they are flushed. If it raises, it is offered the chunk again.
        name: Tells this evaluation from others of its size, in its calls and in its snapshots.
        strict: Make finish raise unchecked_guess where it would otherwise give a GuessWarning.
        parts: Every sample must have this many rows, with the parts 0 to parts - 1.
    """

    def __init__(
        self,
        group: Group,
        *,
        size: int | None = None,
        plan: _core.Plan | None = None,
        allow_missing: bool = False,
        allow_repeats: bool = False,
        shard: int | None = None,
        root: int | None = None,
        sink: Callable[[Chunk], object] | None = None,
        name: str = "",
        strict: bool = False,
        parts: int | None = None,
    ) -> None:
        self._parts = parts
        self._strict = strict
        # The loop of `over`, while there is one in which ranks may wait to serve a flush.
        self._turns: Turns | None = None
        if not (sink is None or callable(sink)):
            raise WrongArgument.of("sink", sink, "a function that takes a Chunk")
        super().__init__(group)
        self._sink = sink
        self._snapshot = b""
        # The garbage collector could not see a cycle that ran through C++.
        me = weakref.proxy(self)

        def deliver(ids: Array, parts: Array, rows: Mapping[str, _core.Rows]) -> None:
            # Copies, since a sink that changes them and then raises is offered the rows again.
            fields = Fields({name: from_rows(field, copy=True) for name, field in rows.items()})
            me._sink(Chunk(ids, parts, fields))

        outlet = None if sink is None else deliver
        self._core = _core.Evaluation(
            group,
            size,
            plan,
            allow_missing,
            allow_repeats,
            shard,
            root,
            outlet,
            name,
            strict,
            parts,
        )

    def batch(self, ids: Ids | None = None, *, part: Values | None = None) -> Batch:
        """Starts a batch, with the id of each row: its index in the dataset, or a string.

        A plan needs no ids. `part` tells apart several rows of one sample: one integer, or one for
        each row.
        """
        return Batch(self, ids, part)

    def over(
        self,
        loader: Iterable[T],
        *,
        ids: str | Callable[[T], Ids] | None = None,
        lockstep: bool = True,
    ) -> Iterator[tuple[T, Batch]]:
        """Yields each of a loader's batches, with the rows to record it in.

        It works out the ids for a DataLoader with any sampler, also torchdata's, Accelerate's and
        Fabric's, and warns if the collate function moves samples. For that case and for a stream,
        `ids` is their key in a batch, or a function of the batch. With the evaluation's `parts`,
        each sample gets that many rows, side by side.

        With `lockstep`, which costs an exchange a step, all ranks make as many steps, as a model
        with collectives of its own needs. A rank that has run out gets its last batch again, or
        borrows one, with rows that keep nothing.
        """
        if not (hasattr(loader, "__iter__") or hasattr(loader, "__getitem__")):
            raise WrongArgument.of("loader", loader, "a DataLoader or another iterable")
        if not (ids is None or isinstance(ids, str) or callable(ids)):
            raise WrongArgument.of("ids", ids, "their key in a batch, or a function of the batch")
        return uncompiled(batches_with_rows(self, loader, ids, lockstep))

    def flush(self, *, allow_repeats: bool = False) -> None:
        """Collective. Hands the rows recorded so far to the sink, and frees them.

        A rank that has no more batches just calls finish, which serves the flushes of the others.
        So does one that comes for its next batch in `over`.
        """
        if self._turns:
            self._turns.announce_flush()
        self._core.flush(allow_repeats)

    def finish(
        self,
        *,
        label: str = "",
        step: int | None = None,
        allow_missing: bool = False,
        allow_repeats: bool = False,
    ) -> EvaluationResult:
        """Collective. On success the evaluation is empty again, ready for another pass."""
        if self._turns:
            self._turns.announce_close()
            self._forget_left_loop()
        undo = _core.Undo()
        try:
            result = EvaluationResult(
                self._core.finish(label, step, allow_missing, allow_repeats, undo)
            )
            warn_of(result.metrics._core.warnings())
        except BaseException:
            undo.run()
            raise
        self._snapshot = b""
        return result

    def local(self) -> EvaluationResult:
        """This rank's rows alone. It does not communicate, so it works on a closed group too."""
        return EvaluationResult(self._core.local())

    def discard(self, name: str | None = None) -> None:
        """Drops all that this rank has recorded or loaded, or one metric and field."""
        self._core.discard(name)
        if name is None:
            self._snapshot = b""
            self._forget_left_loop()

    def save(
        self,
        *,
        label: str = "",
        step: int | None = None,
        allow_repeats: bool = False,
        survivors: Group | None = None,
    ) -> bytes:
        """Collective. The pass so far, as bytes that load at any world size. The pass goes on.

        With a root, only its snapshot has the collected rows. With a sink it flushes first.

        After a TransportError, give as `survivors` a new group of the ranks that are left. Load the
        snapshot into an evaluation on that group: its remaining() has the samples that were lost.
        """
        if self._turns and survivors is None:
            self._turns.announce_close()
            self._forget_left_loop()
        self._snapshot = self._core.save(label, step, allow_repeats, survivors)
        return self._snapshot

    def load(self, snapshot: bytes) -> None:
        """Replaces all that this rank has. A snapshot counts once, however many ranks load it."""
        self._core.load(snapshot)
        self._snapshot = snapshot

    def state_dict(self) -> dict[str, str]:
        """What the last save or load of this pass merged. One rank may call it alone."""
        return checkpoint.to_state(self._snapshot)

    def load_state_dict(self, state: Mapping[str, str]) -> None:
        """As load, for what state_dict returned at any world size."""
        if snapshot := checkpoint.from_state(state):
            self.load(snapshot)
        else:
            self.discard()

    def resumed(self) -> Array:
        """The ids that the loaded snapshot has, ascending."""
        return self._core.resumed().array()

    def remaining(self) -> Array:
        """The ids that it lacks, in the plan's order or else ascending."""
        return self._core.remaining().array()

    def _forget_left_loop(self) -> None:
        if self._turns and self._turns.is_left:
            self._turns = None

    @property
    def plan(self) -> _core.Plan | None:
        """The plan that batches follow. After load, it is the same sampler over remaining()."""
        return self._core.plan()
