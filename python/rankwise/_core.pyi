"""
The binding of the C++ core. Its stub is generated: build rankwise_python_stub.
"""

from collections.abc import Callable, Mapping, Sequence
import datetime
from typing import Any, overload

import rankwise._types


version: str = '0.2.0'

def meet_torch(torch: object) -> None:
    """From now on, CPU tensors are read where they lie."""

class Rows:
    def __init__(self) -> None: ...

    @staticmethod
    def of_array(array: rankwise._types.Values, tensors: bool) -> Rows: ...

    @staticmethod
    def of_arrays(arrays: list[rankwise._types.Values], tensors: bool) -> Rows: ...

    @staticmethod
    def of_strings(items: list[Any]) -> Rows:
        """They are all str or all bytes."""

    @staticmethod
    def of_objects(items: list[Any]) -> Rows: ...

    @staticmethod
    def of_columns(columns: Sequence[tuple[object, Rows]], form: str) -> Rows: ...

    @property
    def form(self) -> str:
        """"numbers", "objects", "tuple", "dict", "named_tuple" or "named_dict"."""

    @property
    def size(self) -> int: ...

    @property
    def are_tensors(self) -> bool: ...

    def elements(self) -> tuple[str, rankwise._types.Array]:
        """Of all rows, in one dimension. The array shares their memory."""

    def shapes(self) -> rankwise._types.Array:
        """int64 [rows, dimensions]."""

    def objects(self) -> list[Any]: ...

    def columns(self) -> list[tuple[object, Rows]]: ...

def stack(rows: Rows) -> tuple[str, rankwise._types.Array]: ...

def pad(rows: Rows, side: str, fill: rankwise._types.Values, length: int | None, multiple: int, dimensions: int) -> tuple[tuple[str, rankwise._types.Array], tuple[str, rankwise._types.Array], tuple[str, rankwise._types.Array]]: ...

def unpad(values: rankwise._types.Values, lengths: rankwise._types.Values | None, side: str, mask: rankwise._types.Values | None) -> Rows: ...

class GroupOptions:
    def __init__(self, timeout: float, fail_timeout: float, backlog_bytes: int) -> None: ...

default_timeout: float = 600.0

default_fail_timeout: float = 30.0

default_backlog_bytes: int = 67108864

class Group:
    def __init__(self, other: Group) -> None: ...

    @property
    def rank(self) -> int:
        """This process's place in the group, from 0."""

    @property
    def size(self) -> int:
        """The number of ranks."""

    @property
    def closed(self) -> bool:
        """
        True after a TransportError. Every collective call then raises group_closed.
        """

    def any(self, mine: object | None, *, label: str = '', step: int | None = None) -> bool:
        """Collective. Whether `mine` is true on any rank."""

    def all(self, mine: object | None, *, label: str = '', step: int | None = None) -> bool:
        """Collective. Whether `mine` is true on every rank."""

def solo() -> Group: ...

def connect(transport: object, options: GroupOptions) -> Group: ...

def check_rank(rank: int, size: int) -> None: ...

def gather(group: Group, rows: Rows, label: str, step: int | None) -> tuple[Rows, list[int]]: ...

def broadcast(group: Group, rows: Rows, root: int, label: str, step: int | None) -> Rows: ...

def fail(group: Group, cause: bytes, error: object, start: int | None) -> None: ...

def exchanges(group: Group) -> int: ...

def find_root_cause(errors: Sequence[object]) -> int: ...

def run_ranks(world_size: int, program: Callable[[Group], None]) -> None: ...

def interrupt(thread: int) -> None:
    """Raises KeyboardInterrupt in another thread."""

def leak(object: object) -> None:
    """Keeps an object from being destroyed, even at exit."""

class RollCall:
    pass

def join_group(store: object, host: str, rank: int, members: Sequence[int], timeout: float, connect: Callable[[str, str, datetime.timedelta | float, bytes], bytes]) -> RollCall:
    """
    Collective. Once all ranks have come, another thread calls connect(prefix, address, timeout, greeting), which returns all ranks' greetings.
    """

def join_borrowed_group(store: object, rank: int, members: Sequence[int], timeout: float) -> RollCall: ...

def run_all_gather(start: Callable[[datetime.timedelta | float], object], close: Callable[[], None], on_device: bool, timeout: float, roll_call: RollCall) -> None:
    """
    Waits for the Work that start(timeout) returns. Calls close() before it raises.
    """

class Undo:
    def __init__(self) -> None: ...

    def run(self) -> None: ...

class Recorder:
    """
    The verbs that Metrics and an evaluation's batches share. They never communicate.

    A `mask` or `weight` is a scalar, or is shaped like the values' leading dimensions.
    `nan="skip"` leaves NaN out. `by` has a key for each entry of the first dimension, or
    one for all, and reports "name/key" as well. `shard` overrides that of the Metrics.
    """

    def sum(self, name: str, values: rankwise._types.Values, *, mask: rankwise._types.Values | None = None, nan: str = 'propagate', by: rankwise._types.Keys | None = None, shard: int | None = None) -> None:
        """The exact sum."""

    def total(self, name: str, values: rankwise._types.Values, *, mask: rankwise._types.Values | None = None, nan: str = 'propagate', by: rankwise._types.Keys | None = None, shard: int | None = None) -> None:
        """A sum that carries on from one sync to the next."""

    def min(self, name: str, values: rankwise._types.Values, *, mask: rankwise._types.Values | None = None, nan: str = 'propagate', by: rankwise._types.Keys | None = None, shard: int | None = None) -> None:
        """The least element."""

    def max(self, name: str, values: rankwise._types.Values, *, mask: rankwise._types.Values | None = None, nan: str = 'propagate', by: rankwise._types.Keys | None = None, shard: int | None = None) -> None:
        """The greatest element."""

    def count(self, name: str, values: rankwise._types.Values, *, mask: rankwise._types.Values | None = None, nan: str = 'propagate', by: rankwise._types.Keys | None = None, shard: int | None = None) -> None:
        """How many elements are neither masked nor skipped."""

    def median(self, name: str, values: rankwise._types.Values, *, mask: rankwise._types.Values | None = None, nan: str = 'propagate', by: rankwise._types.Keys | None = None, shard: int | None = None) -> None:
        """The exact median."""

    def var(self, name: str, values: rankwise._types.Values, *, correction: int = 1, weight: rankwise._types.Values | None = None, mask: rankwise._types.Values | None = None, nan: str = 'propagate', by: rankwise._types.Keys | None = None, shard: int | None = None) -> None:
        """The variance. `correction=0` gives a population's."""

    def std(self, name: str, values: rankwise._types.Values, *, correction: int = 1, weight: rankwise._types.Values | None = None, mask: rankwise._types.Values | None = None, nan: str = 'propagate', by: rankwise._types.Keys | None = None, shard: int | None = None) -> None:
        """The standard deviation, with `correction` as in var."""

    def mean(self, name: str, values: rankwise._types.Values, *, weight: rankwise._types.Values | None = None, mask: rankwise._types.Values | None = None, nan: str = 'propagate', by: rankwise._types.Keys | None = None, shard: int | None = None) -> None:
        """The exact mean over elements, not over calls or ranks."""

    def ratio(self, name: str, numerators: rankwise._types.Values, denominators: rankwise._types.Values, *, mask: rankwise._types.Values | None = None, nan: str = 'propagate', by: rankwise._types.Keys | None = None, shard: int | None = None) -> None:
        """
        The sum of the numerators over that of the denominators, which have the same shape.
        """

    def quantile(self, name: str, values: rankwise._types.Values, q: float, *, mask: rankwise._types.Values | None = None, nan: str = 'propagate', by: rankwise._types.Keys | None = None, shard: int | None = None) -> None:
        """For q from 0 to 1, as numpy.quantile does by default."""

    def auroc(self, name: str, scores: rankwise._types.Values, labels: rankwise._types.Values, *, ignore: int | None = None, weight: rankwise._types.Values | None = None, mask: rankwise._types.Values | None = None, nan: str = 'propagate', by: rankwise._types.Keys | None = None, shard: int | None = None) -> None:
        """
        The area under the ROC curve. `scores` is shaped like `labels`, which are then 0 or 1, or
        has a score for each class: then it is the mean over classes, each against the rest.
        """

    def classify(self, name: str, predictions: rankwise._types.Values, labels: rankwise._types.Values, classes: int, *, ignore: int | None = None, weight: rankwise._types.Values | None = None, mask: rankwise._types.Values | None = None, nan: str = 'propagate', by: rankwise._types.Keys | None = None, shard: int | None = None) -> None:
        """Reports "name/accuracy" and the like; Report.confusion has the rest."""

class Confusion:
    """
    The result of classify. It follows scikit-learn, with 0 where that would divide by zero.
    """

    @property
    def classes(self) -> int: ...

    def accuracy(self) -> float: ...

    def matrix(self) -> rankwise._types.Array:
        """
        Entry [label, prediction] is the number, or the weight, of such samples.
        """

    def support(self) -> rankwise._types.Array:
        """The number, or the weight, of each label's samples."""

    @overload
    def precision(self) -> rankwise._types.Array:
        """For each class."""

    @overload
    def precision(self, average: str) -> float:
        """Averaged: "micro", "macro" or "weighted"."""

    @overload
    def recall(self) -> rankwise._types.Array:
        """For each class."""

    @overload
    def recall(self, average: str) -> float:
        """Averaged: "micro", "macro" or "weighted"."""

    @overload
    def f1(self) -> rankwise._types.Array:
        """For each class."""

    @overload
    def f1(self, average: str) -> float:
        """Averaged: "micro", "macro" or "weighted"."""

    def __getstate__(self) -> tuple[int, dict[tuple[int, int], float], dict[int, tuple[float, float, float, float]], tuple[float, float, float, float], tuple[float, float, float, float], tuple[float, float, float, float]]: ...

    def __setstate__(self, arg: tuple[int, Mapping[tuple[int, int], float], Mapping[int, tuple[float, float, float, float]], tuple[float, float, float, float], tuple[float, float, float, float], tuple[float, float, float, float]], /) -> None: ...

    def __reduce__(self) -> tuple[object, ...]: ...

class Report:
    def __getstate__(self) -> tuple[list[tuple[str, int, float | None, int, int, list[str], Confusion | None]], list[str]]: ...

    def __setstate__(self, arg: tuple[Sequence[tuple[str, int, float | None, int, int, Sequence[str], Confusion | None]], Sequence[str]], /) -> None: ...

    def __reduce__(self) -> tuple[object, ...]: ...

    def values(self) -> dict[str, float]: ...

    def value(self, name: str) -> float: ...

    def count(self, name: str) -> int: ...

    def skipped(self, name: str) -> int: ...

    def warnings(self) -> list[str]: ...

    def keys(self, name: str) -> list[str]: ...

    def integer_keys(self, name: str) -> list[int]: ...

    def confusion(self, name: str) -> Confusion: ...

class Metrics(Recorder):
    @overload
    def __init__(self, group: Group, shard: int | None) -> None: ...

    @overload
    def __init__(self, original: Metrics) -> None: ...

    def discard(self, name: str | None = None, *, totals: bool = False) -> None:
        """
        Drops this rank's window, or one metric of it. Totals go back to the last reset.

        With `totals`, on every rank, they are dropped altogether, as when one has become NaN.
        """

    def save(self, *, label: str = '', step: int | None = None, survivors: Group | None = None) -> bytes:
        """
        Collective. The window and totals of all ranks, as bytes that load at any world size.

        After a TransportError, give as `survivors` a new group of the ranks that are left.
        """

    def snapshot(self) -> bytes:
        """
        What the last sync, save or load left, as save gives it. It does not communicate.
        """

    def load(self, snapshot: bytes) -> None:
        """
        Replaces all that this rank has. A snapshot counts once, however many ranks load it.
        """

def sync(metrics: Metrics, label: str, step: int | None, reset: bool, undo: Undo) -> Report: ...

def local(metrics: Metrics) -> Report: ...

class Plan:
    """
    A sampler's arithmetic: which sample each rank sees in each slot of each batch.

    `order` is the shuffle: a permutation of the ids, the same on every rank.
    """

    @staticmethod
    def distributed_sampler(size: int, *, batch_size: int = 1, world_size: int = 1, sampler_drop_last: bool = False, loader_drop_last: bool = False, order: rankwise._types.Values | None = None) -> Plan:
        """torch's DistributedSampler under a DataLoader."""

    @staticmethod
    def batch_shard(size: int, *, batch_size: int = 1, world_size: int = 1, drop_last: bool = False, even_batches: bool = True, split_batches: bool = False, order: rankwise._types.Values | None = None) -> Plan:
        """Accelerate's BatchSamplerShard."""

    @staticmethod
    def strided(size: int, *, batch_size: int = 1, world_size: int = 1, drop_last: bool = False, order: rankwise._types.Values | None = None) -> Plan:
        """Each rank takes ids[rank::world_size], with no padding."""

    @staticmethod
    def contiguous(size: int, *, batch_size: int = 1, world_size: int = 1, drop_last: bool = False, balanced: bool = True, order: rankwise._types.Values | None = None) -> Plan:
        """
        Each rank takes one stretch, as in tensor_split, or as in chunk if not `balanced`.
        """

    @property
    def size(self) -> int: ...

    @property
    def world_size(self) -> int: ...

    def steps(self, rank: int) -> int:
        """How many batches the rank has."""

    def batch_size(self, rank: int, step: int) -> int:
        """How many slots a batch has, filler included."""

    def slot(self, rank: int, step: int, index: int) -> tuple[int, bool]:
        """The id in one slot, and whether it is filler."""

    def batch(self, rank: int, step: int) -> list[int]:
        """The ids of one batch, filler included."""

    def batches(self, rank: int) -> list[list[int]]:
        """All of a rank's batches: a `batch_sampler`."""

    def __repr__(self) -> str: ...

class Indices:
    def array(self) -> rankwise._types.Array: ...

class Coverage:
    @property
    def samples(self) -> int: ...

    @property
    def repeats(self) -> int: ...

    @property
    def complete(self) -> bool | None: ...

    def unrecorded(self) -> Indices: ...

    def missing(self) -> Indices: ...

class EvaluationResult:
    def metrics(self) -> Report: ...

    def ids(self) -> Indices: ...

    def parts(self) -> Indices: ...

    def rows(self) -> dict[str, Rows]: ...

    def coverage(self) -> Coverage: ...

class Evaluation:
    def __init__(self, group: Group, size: int | None, plan: Plan | None, allow_missing: bool, allow_repeats: bool, shard: int | None, root: int | None, sink: Callable[[rankwise._types.Array, rankwise._types.Array, Mapping[str, Rows]], None] | None, name: str, strict: bool, parts: int | None) -> None: ...

    def doubt(self, warning: str) -> None: ...

    def fingerprint(self, key: int, digest: int) -> None: ...

    def flush(self, allow_repeats: bool) -> None: ...

    def finish(self, label: str, step: int | None, allow_missing: bool, allow_repeats: bool, undo: Undo) -> EvaluationResult: ...

    def save(self, label: str, step: int | None, allow_repeats: bool, survivors: Group | None) -> bytes: ...

    def load(self, snapshot: bytes) -> None: ...

    def discard(self, name: str | None) -> None: ...

    def local(self) -> EvaluationResult: ...

    def plan(self) -> Plan | None: ...

    def resumed(self) -> Indices: ...

    def remaining(self) -> Indices: ...

class Batch(Recorder):
    def __init__(self, evaluation: Evaluation, ids: rankwise._types.Ids | None, part: rankwise._types.Values | None) -> None: ...

    def discard(self) -> None:
        """
        Rolls back all that this batch has recorded and collected, so that it can be tried again.

        If it is not, its samples are unrecorded. Under a plan, do so before a later batch records.
        """

    def skip(self) -> None:
        """
        Says that this batch is meant to get nothing. Its samples then count as seen.
        """

    def __len__(self) -> int:
        """The number of rows, filler included."""

def collect(batch: Batch, name: str, rows: Rows) -> None: ...

class EarlyStopping:
    def __init__(self, metric: str, goal: str, patience: int | None, min_change: float, stop_on_nan: bool, allow_absent: bool) -> None: ...

    def update(self, report: Report) -> bool: ...

    def update_with(self, values: dict[str, float]) -> bool: ...

    def snapshot(self) -> bytes: ...

    def load(self, snapshot: bytes) -> None: ...

    def should_stop(self) -> bool: ...

    def best(self) -> float | None: ...

class Lockstep:
    """
    Keeps a loop in step where ranks have unequal or unknown numbers of batches,
    as a model with collectives of its own needs. It costs one exchange a step.
    """

    def __init__(self, group: Group) -> None: ...

    def next(self, has_batch: bool) -> bool:
        """Collective. Whether there is another step: while any rank has a batch."""

    @property
    def filler(self) -> bool:
        """
        This rank has run out and others have not. It must still make the step's collectives.
        """

    @property
    def steps(self) -> int:
        """How many steps have begun, which is the same on every rank."""

def take_turn(group: Group, wish: str, steps: int) -> tuple[bool, bool, int | None]:
    """
    Collective. Whether all flush, whether all take a step, and which rank lends its batch.
    """

class StepCheck:
    def __init__(self, group: Group, batch_size: int) -> None: ...

    def length(self, name: str, length: int) -> None: ...

    def array(self, name: str, shape: Sequence[int]) -> None: ...

    def score(self, name: str, index: int, shape: Sequence[int]) -> None: ...

    def scores(self, name: str, shape: Sequence[int]) -> None: ...

    def refuse(self, what: str, expected: str, actual: str) -> None: ...

    def run(self, label: str, step: int | None) -> None: ...

most_dimensions: int = 16

def moments_by_key(group: Group, values: rankwise._types.Values, keys: rankwise._types.Keys, mask: rankwise._types.Values | None, nan: str, shard: int | None, correction: int, rows_per_key: int | None, label: str, step: int | None) -> tuple[tuple[str, rankwise._types.Array], tuple[str, rankwise._types.Array], tuple[str, rankwise._types.Array]]: ...

def whiten(group: Group, values: rankwise._types.Values, mask: rankwise._types.Values | None, nan: str, shard: int | None, correction: int, epsilon: float, label: str, step: int | None) -> tuple[str, rankwise._types.Array]: ...

def count_tokens(group: Group, masks: list[rankwise._types.Values], shard: int | None, label: str, step: int | None) -> int: ...

def entry_point(function: object) -> object:
    """Wraps a function, and is never freed."""

def as_method(function: object) -> object:
    """As pybind11 makes methods. Dynamo drops `self` from those of nanobind."""
