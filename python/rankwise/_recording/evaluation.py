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
from .adapter import Adapter
from .derived import Derivation, Derivations, register
from .metrics import text_of_key
from .over import batches_with_rows
from .results import Chunk, EvaluationResult, Fields
from .steps import Turns, listed

T = TypeVar("T")


class Batch(_core.Batch):
    """Records one batch of an evaluation. Get it from `Evaluation.over` or `Evaluation.batch`.

    It has the verbs of `Recorder`, for values whose first dimension has an entry for each row. It
    is valid until the evaluation's next `flush`, `finish`, `take` or `discard`. In a `with` block,
    the batch rolls itself back if the body raises, so that you can retry it.
    """

    def __init__(self, evaluation: "Evaluation", ids: Ids | None, part: Values | None) -> None:
        super().__init__(evaluation._core, ids, part)
        self._collated_lists: dict[int, object] = {}
        self._ids = ids
        self._filler = False
        self._adapter, self._doubt = evaluation._adapter, evaluation._core.doubt

    @property
    def ids(self) -> list[Any] | None:
        """The id of each row, or None if a plan supplies the ids."""
        return None if self._ids is None else listed(self._ids)

    @property
    def filler(self) -> bool:
        """Whether `over` yielded this batch only to keep ranks in step. It then keeps nothing."""
        return self._filler

    def collect(self, name: str, entries: object) -> None:
        """Keeps one entry for each row, which `result.rows[name]` returns in dataset order.

        Give an array, a tensor or a list with an entry for each row. A dict or tuple of these is
        taken as several columns. A list's items may be arrays and tensors of any lengths, numbers,
        strings, bytes, None, or containers of these. Entries come back as the type that you gave.
        """
        if self._collated_lists:
            entries = with_tuples(entries, self._collated_lists)
        _core.collect(self, name, to_rows(name, entries))

    def update(self, name: str, /, *args: Any, **kwargs: Any) -> None:
        """Passes this batch to the evaluation's TorchMetrics object called `name`.

        Give the arguments of that object's own `update`. Each argument must have an entry for each
        row, except for flags such as `real=True`.
        """
        if not self._filler:
            self._adapter.update(self, name, dict(enumerate(args)) | kwargs, self._doubt)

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
    """One pass over a dataset, in which each sample counts once and rows return in dataset order.

    Loop with `over` or call `batch` for each batch, record into the batch, and then call `finish`.
    Ranks may have any number of batches, or none. All ranks must give the same options, except for
    `shard`. `with evaluation:` acts as `Group.guard`, so an exception on one rank reaches all
    ranks.

    Args:
        size: The number of samples in the dataset. Integer ids run from 0 to size - 1. With neither
            a size nor a plan, rankwise cannot notice a missing sample.
        plan: How the loader shards the samples. Batches then need no ids, and metrics take constant
            memory.
        allow_missing: List missing ids in the result's coverage instead of raising missing_ids. A
            loader with `drop_last` needs this.
        allow_repeats: Drop every repeat of a row, and not only the filler that samplers add.
        shard: This rank's data-parallel rank in the plan, if that differs from its rank in the
            group.
        root: The only rank that receives the collected rows. By default, every rank receives them.
        sink: A function that receives the rows at each flush. If it raises, it is later offered the
            same chunk again.
        name: A name, such as "validation". It keeps this evaluation's calls and snapshots from
            being mixed up with those of another of the same size.
        strict: Make `finish` raise unchecked_guess where it would otherwise give a GuessWarning.
        parts: The number of rows that every sample must have, such as 8 generations for each
            prompt. They are its parts 0 to parts - 1.
        torchmetrics: TorchMetrics metrics or collections by name, for `Batch.update`. They are
            copied, and their values are in the result's `torchmetrics`.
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
        torchmetrics: Mapping[str, Any] | None = None,
    ) -> None:
        self._adapter, self._root = Adapter(torchmetrics, has_sink=sink is not None), root
        self._parts = parts
        self._strict = strict
        # The loop of `over`, while there is one in which ranks may wait to serve a flush.
        self._turns: Turns | None = None
        if not (sink is None or callable(sink)):
            raise WrongArgument.of("sink", sink, "a function that takes a Chunk")
        super().__init__(group)
        self._sink = sink
        self._derived: Derivations = {}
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
            self._adapter.full_name(name),
            strict,
            parts,
        )

    def derive(self, name: str, function: Derivation | None) -> None:
        """Adds a derived value to the metrics of every later result. See `Metrics.derive`."""
        register(self._derived, name, function)

    def batch(self, ids: Ids | None = None, *, part: Values | None = None) -> Batch:
        """Starts a batch. `ids` has each row's index in the dataset, or a string that names it.

        Under a plan, ids are optional. `part` numbers the rows of one sample, such as a prompt's
        generations: give one integer for the batch, or one for each row.
        """
        return Batch(self, ids, part)

    def over(
        self,
        loader: Iterable[T],
        *,
        ids: str | Callable[[T], Ids] | None = None,
        lockstep: bool = True,
    ) -> Iterator[tuple[T, Batch]]:
        """Loops over a loader: `for batch, rows in evaluation.over(loader)`. Record into `rows`.

        rankwise finds each sample's id for a DataLoader with any sampler, including the loaders of
        torchdata, Accelerate and Fabric. It warns if the collate function reorders samples. If the
        evaluation has `parts`, each sample gets that many adjacent rows.

        Args:
            ids: The ids' key in each batch, or a function from a batch to its ids. Give it for an
                IterableDataset, or if the collate function reorders samples.
            lockstep: Make all ranks take the same number of steps, as a model with collectives of
                its own needs. It costs one exchange a step. A rank that has run out gets its last
                batch again or borrows one, and nothing recorded for that batch is kept.
        """
        if not (hasattr(loader, "__iter__") or hasattr(loader, "__getitem__")):
            raise WrongArgument.of("loader", loader, "a DataLoader or another iterable")
        if not (ids is None or isinstance(ids, str) or callable(ids)):
            raise WrongArgument.of("ids", ids, "their key in a batch, or a function of the batch")
        return uncompiled(batches_with_rows(self, loader, ids, lockstep))

    def flush(self, *, allow_repeats: bool = False) -> None:
        """Collective. Hands the rows recorded so far to the sink, and frees them.

        Ranks need not flush equally often. A rank that is in `finish`, or that asks `over` for its
        next batch, takes part in the other ranks' flushes.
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
        """Collective. Merges all ranks' records, drops filler, and checks for missing samples.

        On success the evaluation is empty again, ready for another pass. If it raises missing_ids
        or repeated_id, you can call it again with `allow_missing` or `allow_repeats`.
        """
        if self._turns:
            self._turns.announce_close()
            self._forget_left_loop()
        undo = _core.Undo()
        try:
            result = EvaluationResult(
                self._core.finish(label, step, allow_missing, allow_repeats, undo, self._derived),
                self._adapter,
            )
            result._share_torchmetrics(self._group, self._root)
            warn_of(result.metrics._core.warnings())
        except BaseException:
            undo.run()
            raise
        self._snapshot = b""
        return result

    def local(self) -> EvaluationResult:
        """The result of this rank's rows alone. It needs no other rank, nor an open group."""
        return EvaluationResult(self._core.local(self._derived), self._adapter)

    def discard(self, name: str | None = None) -> None:
        """Drops all that this rank has recorded or loaded, or the metric and field `name`."""
        self._core.discard(name)
        if name is None:
            self._snapshot = b""
            self._forget_left_loop()
        else:
            for field in self._adapter.fields_of(name, lambda: self._core.local({}).rows()):
                self._core.discard(field)

    def save(
        self,
        *,
        label: str = "",
        step: int | None = None,
        allow_repeats: bool = False,
        survivors: Group | None = None,
    ) -> bytes:
        """Collective. Returns a snapshot of the pass so far, which loads at any world size.

        The pass goes on. With a root, only the root's snapshot has the collected rows. With a sink,
        it flushes first.

        After a TransportError, pass a new group of the remaining ranks as `survivors`. Load the
        snapshot into an evaluation on that group, whose `remaining()` then lists the lost samples.
        """
        if self._turns and survivors is None:
            self._turns.announce_close()
            self._forget_left_loop()
        self._snapshot = self._core.save(label, step, allow_repeats, survivors)
        return self._snapshot

    def load(self, snapshot: bytes) -> None:
        """Replaces this rank's records with a snapshot. It counts once, however many load it."""
        self._core.load(snapshot)
        self._snapshot = snapshot

    def take(self, *, allow_repeats: bool = False) -> bytes:
        """Removes this rank's rows, and returns them as bytes for another evaluation's `absorb`.

        It does not communicate. It is refused under a plan, and after `load` or `flush`.
        """
        state = self._core.take(allow_repeats)
        self._snapshot = b""
        self._forget_left_loop()
        return state

    def absorb(self, state: bytes, *, key: str | int | None = None) -> bool:
        """Adds the rows from another evaluation's `take`. It does not communicate.

        Rows that were already absorbed, flushed or loaded here are left out. `key` names the task
        that produced the state. If this pass has seen the key, it adds nothing and returns False.
        """
        return self._core.absorb(state, text_of_key(key))

    def state_dict(self) -> dict[str, str]:
        """The merged state as of this pass's last `save` or `load`, for a checkpoint.

        It does not communicate, so one rank may call it alone.
        """
        return checkpoint.to_state(self._snapshot)

    def load_state_dict(self, state: Mapping[str, str]) -> None:
        """Like `load`, for the result of `state_dict`, which may come from any world size."""
        if snapshot := checkpoint.from_state(state):
            self.load(snapshot)
        else:
            self.discard()

    def resumed(self) -> Array:
        """The ids that the loaded snapshot has already covered, ascending."""
        return self._core.resumed().array()

    def remaining(self) -> Array:
        """The ids that the loaded snapshot has not covered, in the plan's order or ascending."""
        return self._core.remaining().array()

    def _forget_left_loop(self) -> None:
        if self._turns and self._turns.is_left:
            self._turns = None

    @property
    def plan(self) -> _core.Plan | None:
        """The plan that batches follow. After `load`, it applies its sampler to `remaining()`."""
        return self._core.plan()
