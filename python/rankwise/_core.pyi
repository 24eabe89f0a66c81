"""
The binding of the C++ core. Its stub is generated: build rankwise_python_stub.
"""

from collections.abc import Callable, Mapping, Sequence
import datetime
from typing import Any, overload

import rankwise._recording.report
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
        """This process's rank, from 0."""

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

def errors_shared(group: Group) -> int: ...

def find_root_cause(errors: Sequence[object]) -> int: ...

def run_ranks(world_size: int, program: Callable[[Group], None]) -> None: ...

def interrupt(thread: int) -> None:
    """Raises KeyboardInterrupt in another thread."""

def leak(object: object) -> None:
    """Keeps an object from being destroyed, even at exit."""

class RollCall:
    pass

class PrivateTransport:
    @property
    def rank(self) -> int: ...

    @property
    def size(self) -> int: ...

    def all_gather(self, mine: bytes, timeout: float) -> bytes: ...

def join_private_group(store: object, host: str, rank: int, members: Sequence[int], has_lazy_gloo: bool, timeout: float, make_gloo: Callable[[str, str, str, bool, datetime.timedelta | float], object]) -> PrivateTransport:
    """
    Collective. Once all ranks have come, another thread calls make_gloo(prefix, address, interface, lazy, timeout).
    """

def join_borrowed_group(store: object, rank: int, members: Sequence[int], timeout: float) -> RollCall: ...

def run_all_gather(start: Callable[[datetime.timedelta | float], object], close: Callable[[], None], on_device: bool, timeout: float, roll_call: RollCall) -> None:
    """
    Waits for the Work that start(timeout) returns. Calls close() before it raises.
    """

def attach_worker(group: Group) -> None:
    """
    For a group that shares nothing with the trainer, before its first call.
    """

def on_worker() -> bool:
    """Whether this thread runs started syncs in the background."""

class Undo:
    def __init__(self) -> None: ...

    def run(self) -> None: ...

class Recorder:
    """
    The verbs that `Metrics` and `Batch` share.

    A verb adds values to the metric called `name`, and never communicates. Each
    result is over all elements on all ranks. So the mean of per-token losses is a
    mean over tokens, and not over calls or ranks. These options mean the same in
    every verb:

    Args:
        mask: Elements are ignored where the mask is zero. It is a scalar, or is
            shaped like the values' leading dimensions.
        weight: Weights, shaped as a mask is. They must be finite and not negative.
        nan: With "propagate", one NaN makes the result NaN. With "skip", NaN is left
            out.
        by: Integer or string keys, shaped as a mask is. The report then also has
            "name/key" for each key.
        shape: The values' last dimensions, which are then kept apart. With `shape=8`,
            values shaped [batch, 8] give 8 results in `Report.array`.
        shard: Overrides the `shard` of the Metrics for this metric.
        ignore: Samples with this label, such as -100, are ignored.
    """

    def sum(self, name: str, values: rankwise._types.Values, *, shape: rankwise._types.Shape | None = None, mask: rankwise._types.Values | None = None, nan: str = 'propagate', by: rankwise._types.Keys | None = None, shard: int | None = None) -> None:
        """The exact sum."""

    def total(self, name: str, values: rankwise._types.Values, *, shape: rankwise._types.Shape | None = None, mask: rankwise._types.Values | None = None, nan: str = 'propagate', by: rankwise._types.Keys | None = None, shard: int | None = None) -> None:
        """
        A running sum that a sync does not reset, such as the tokens of the whole run.
        """

    def min(self, name: str, values: rankwise._types.Values, *, shape: rankwise._types.Shape | None = None, mask: rankwise._types.Values | None = None, nan: str = 'propagate', by: rankwise._types.Keys | None = None, shard: int | None = None) -> None:
        """The smallest element."""

    def max(self, name: str, values: rankwise._types.Values, *, shape: rankwise._types.Shape | None = None, mask: rankwise._types.Values | None = None, nan: str = 'propagate', by: rankwise._types.Keys | None = None, shard: int | None = None) -> None:
        """The largest element."""

    def count(self, name: str, values: rankwise._types.Values, *, shape: rankwise._types.Shape | None = None, mask: rankwise._types.Values | None = None, nan: str = 'propagate', by: rankwise._types.Keys | None = None, shard: int | None = None) -> None:
        """How many elements are neither masked nor skipped."""

    def median(self, name: str, values: rankwise._types.Values, *, shape: rankwise._types.Shape | None = None, mask: rankwise._types.Values | None = None, nan: str = 'propagate', by: rankwise._types.Keys | None = None, shard: int | None = None) -> None:
        """The exact median. Every distinct value is kept and sent to every rank."""

    def var(self, name: str, values: rankwise._types.Values, *, correction: int = 1, weight: rankwise._types.Values | None = None, shape: rankwise._types.Shape | None = None, mask: rankwise._types.Values | None = None, nan: str = 'propagate', by: rankwise._types.Keys | None = None, shard: int | None = None) -> None:
        """
        The variance. It divides by the count minus `correction`: use 0 for a population.
        """

    def std(self, name: str, values: rankwise._types.Values, *, correction: int = 1, weight: rankwise._types.Values | None = None, shape: rankwise._types.Shape | None = None, mask: rankwise._types.Values | None = None, nan: str = 'propagate', by: rankwise._types.Keys | None = None, shard: int | None = None) -> None:
        """The standard deviation: the square root of `var`."""

    def sem(self, name: str, values: rankwise._types.Values, *, correction: int = 1, weight: rankwise._types.Values | None = None, shape: rankwise._types.Shape | None = None, mask: rankwise._types.Values | None = None, nan: str = 'propagate', by: rankwise._types.Keys | None = None, shard: int | None = None) -> None:
        """The standard error of the mean, as scipy.stats.sem."""

    def pass_at_k(self, name: str, correct: rankwise._types.Values, k: int, *, interval: float | None = None, seed: int | None = None, resamples: int | None = None, mask: rankwise._types.Values | None = None, nan: str = 'propagate', by: rankwise._types.Keys | None = None, shard: int | None = None) -> None:
        """
        The pass@k estimate, averaged over samples.

        It is the chance that at least one of k attempts at a sample is correct. Each
        element of `correct` is one attempt at its row's sample, and each sample needs at
        least k. Only an evaluation's batches have this verb. `interval`, `seed` and
        `resamples` are as in `mean`.
        """

    def best_of_k(self, name: str, scores: rankwise._types.Values, k: int, *, interval: float | None = None, seed: int | None = None, resamples: int | None = None, mask: rankwise._types.Values | None = None, nan: str = 'propagate', by: rankwise._types.Keys | None = None, shard: int | None = None) -> None:
        """
        The expected maximum of k of a sample's scores, averaged over samples.

        It has the requirements and options of `pass_at_k`.
        """

    def mean(self, name: str, values: rankwise._types.Values, *, weight: rankwise._types.Values | None = None, shape: rankwise._types.Shape | None = None, interval: float | None = None, seed: int | None = None, resamples: int | None = None, mask: rankwise._types.Values | None = None, nan: str = 'propagate', by: rankwise._types.Keys | None = None, shard: int | None = None) -> None:
        """
        The exact mean over elements, or with `weight` the weighted mean.

        In an evaluation, `interval=0.95` adds a bootstrap confidence interval over whole
        samples, as "name/low" and "name/high". Its `resamples` draws depend only on
        `seed` and the samples' ids. By default the seed is 0, with 1,000 resamples.
        """

    def histogram(self, name: str, values: rankwise._types.Values, edges: rankwise._types.Values, *, weight: rankwise._types.Values | None = None, mask: rankwise._types.Values | None = None, nan: str = 'propagate', by: rankwise._types.Keys | None = None, shard: int | None = None) -> None:
        """
        Counts the values between ascending `edges`, as `numpy.histogram` does.

        `Report.array` returns the bins. "name/below", "name/above" and "name/nan" count
        the values that fit no bin.
        """

    def ratio(self, name: str, numerators: rankwise._types.Values, denominators: rankwise._types.Values, *, shape: rankwise._types.Shape | None = None, mask: rankwise._types.Values | None = None, nan: str = 'propagate', by: rankwise._types.Keys | None = None, shard: int | None = None) -> None:
        """
        The sum of the numerators divided by the sum of the denominators.

        Both must have the same shape.
        """

    def quantile(self, name: str, values: rankwise._types.Values, q: float, *, shape: rankwise._types.Shape | None = None, mask: rankwise._types.Values | None = None, nan: str = 'propagate', by: rankwise._types.Keys | None = None, shard: int | None = None) -> None:
        """
        The exact quantile `q`, from 0 to 1, interpolated as in `numpy.quantile`.

        Every distinct value is kept and sent to every rank.
        """

    def auroc(self, name: str, scores: rankwise._types.Values, labels: rankwise._types.Values, *, average: str | None = None, ignore: int | None = None, weight: rankwise._types.Values | None = None, mask: rankwise._types.Values | None = None, nan: str = 'propagate', by: rankwise._types.Keys | None = None, shard: int | None = None) -> None:
        """
        The area under the ROC curve.

        For a binary problem, `scores` is shaped like `labels`, which are 0 or 1. For a
        multi-class one, `scores` has one more dimension, with a score for each class. The
        result is then the mean over classes, each against the rest.

        With `average="macro"` or "weighted", arrays of equal shape are multi-label, and
        the result is the mean over their last dimension. Otherwise all their elements are
        pooled.
        """

    def average_precision(self, name: str, scores: rankwise._types.Values, labels: rankwise._types.Values, *, average: str | None = None, ignore: int | None = None, weight: rankwise._types.Values | None = None, mask: rankwise._types.Values | None = None, nan: str = 'propagate', by: rankwise._types.Keys | None = None, shard: int | None = None) -> None:
        """
        The area under the precision-recall curve, as in scikit-learn.

        It takes the same arrays as `auroc`. Arrays that could be multi-label need an
        `average`: "macro", "weighted", or "micro" to pool all elements.
        """

    def classify(self, name: str, predictions: rankwise._types.Values, labels: rankwise._types.Values, classes: int, *, average: str | None = None, multilabel: bool = False, ignore: int | None = None, weight: rankwise._types.Values | None = None, mask: rankwise._types.Values | None = None, nan: str = 'propagate', by: rankwise._types.Keys | None = None, shard: int | None = None) -> None:
        """
        Accuracy, precision, recall and F1, for classes from 0 to `classes` - 1.

        The report has "name/accuracy", and macro and weighted scores such as
        "name/f1_macro". With an `average` ("binary", "micro", "macro" or "weighted"), the
        scores are instead "name/precision", "name/recall", "name/f1" and "name/iou".
        `Report.confusion` has the matrix and each class's scores.

        With `multilabel`, the last dimension has a 0 or 1 for each class.
        """

    def correlation(self, name: str, x: rankwise._types.Values, y: rankwise._types.Values, *, shape: rankwise._types.Shape | None = None, mask: rankwise._types.Values | None = None, nan: str = 'propagate', by: rankwise._types.Keys | None = None, shard: int | None = None) -> None:
        """Pearson's correlation of x and y, which have the same shape."""

    def covariance(self, name: str, values: rankwise._types.Values, *, correction: int = 1, mask: rankwise._types.Values | None = None, nan: str = 'propagate', by: rankwise._types.Keys | None = None, shard: int | None = None) -> None:
        """
        The covariance matrix of values shaped [..., features].

        `Report.array` returns the matrix under `name`, and the features' means under
        "name/mean".
        """

    def top_k(self, name: str, scores: rankwise._types.Values, labels: rankwise._types.Values, k: int, *, ignore: int | None = None, weight: rankwise._types.Values | None = None, mask: rankwise._types.Values | None = None, nan: str = 'propagate', by: rankwise._types.Keys | None = None, shard: int | None = None) -> None:
        """
        Top-k accuracy: the share of samples whose label is among their k best scores.

        `scores` is shaped [..., classes]. In a tie, the higher class ranks first, as in
        scikit-learn.
        """

    def last(self, name: str, value: rankwise._types.Values, *, step: int, mask: rankwise._types.Values | None = None, nan: str = 'propagate', by: rankwise._types.Keys | None = None, shard: int | None = None) -> None:
        """
        The value at the greatest `step`, such as the learning rate.

        `step` is the run's global step. If several values differ at that step, the report
        has "name/min" and "name/max" instead. Evaluations refuse this verb.
        """

    def throughput(self, name: str, amount: rankwise._types.Values, seconds: float, *, step: int, mask: rankwise._types.Values | None = None, nan: str = 'propagate', by: rankwise._types.Keys | None = None, shard: int | None = None) -> None:
        """
        The whole job's amount per second, such as tokens per second.

        Record it once a step, with the run's global `step`. A step lasts as long as on
        its slowest rank. It takes no `by`, and evaluations refuse this verb.
        """

class Confusion:
    """
    The confusion matrix and scores of `classify`, from `Report.confusion`.

    Scores follow scikit-learn, and are 0 where they would divide by zero.
    """

    @property
    def classes(self) -> int:
        """The number of classes."""

    def accuracy(self) -> float:
        """The share of samples whose prediction equals their label."""

    def matrix(self) -> rankwise._types.Array:
        """
        The confusion matrix.

        Entry [label, prediction] is the number of such samples, or their weight.
        """

    def support(self) -> rankwise._types.Array:
        """
        For each class, the number of samples with that label, or their weight.
        """

    @overload
    def precision(self) -> rankwise._types.Array:
        """The score of each class."""

    @overload
    def precision(self, average: str) -> float:
        """
        The score averaged over the classes: "micro", "macro", "weighted" or "binary".
        """

    @overload
    def recall(self) -> rankwise._types.Array:
        """The score of each class."""

    @overload
    def recall(self, average: str) -> float:
        """
        The score averaged over the classes: "micro", "macro", "weighted" or "binary".
        """

    @overload
    def f1(self) -> rankwise._types.Array:
        """The score of each class."""

    @overload
    def f1(self, average: str) -> float:
        """
        The score averaged over the classes: "micro", "macro", "weighted" or "binary".
        """

    @overload
    def iou(self) -> rankwise._types.Array:
        """The score of each class."""

    @overload
    def iou(self, average: str) -> float:
        """
        The score averaged over the classes: "micro", "macro", "weighted" or "binary".
        """

    def __getstate__(self) -> tuple[int, dict[tuple[int, int], float], dict[int, tuple[float, float, float, float, float]], tuple[float, float, float, float, float], tuple[float, float, float, float, float], tuple[float, float, float, float, float]]: ...

    def __setstate__(self, arg: tuple[int, Mapping[tuple[int, int], float], Mapping[int, tuple[float, float, float, float, float]], tuple[float, float, float, float, float], tuple[float, float, float, float, float], tuple[float, float, float, float, float]], /) -> None: ...

    def __reduce__(self) -> tuple[object, ...]: ...

class Report:
    def __getstate__(self) -> tuple[list[tuple[str, int, float | None, int, int, list[str], Confusion | None, rankwise._types.Array | None, str]], list[str]]: ...

    def __setstate__(self, arg: tuple[Sequence[tuple[str, int, float | None, int, int, Sequence[str], Confusion | None, rankwise._types.Array | None, str]], Sequence[str]], /) -> None: ...

    def __reduce__(self) -> tuple[object, ...]: ...

    def as_dict(self) -> rankwise._recording.report.Report: ...

    def value(self, name: str) -> float: ...

    def count(self, name: str) -> int: ...

    def skipped(self, name: str) -> int: ...

    def warnings(self) -> list[str]: ...

    def to_json(self) -> str: ...

    def keys(self, name: str) -> list[str]: ...

    def integer_keys(self, name: str) -> list[int]: ...

    def array(self, name: str) -> rankwise._types.Array: ...

    def array_names(self) -> list[str]: ...

    def confusion(self, name: str) -> Confusion: ...

def check_metric_name(name: str) -> None: ...

class Metrics(Recorder):
    @overload
    def __init__(self, group: Group, shard: int | None) -> None: ...

    @overload
    def __init__(self, original: Metrics) -> None: ...

    def discard(self, name: str | None = None, *, totals: bool = False) -> None:
        """
        Drops this rank's window, or only the metric `name`.

        Running totals go back to their values at the last reset. `totals=True` drops them
        entirely, for example after one has become NaN. Pass that on every rank.
        """

    def save(self, *, label: str = '', step: int | None = None, survivors: Group | None = None) -> bytes:
        """
        Collective. Returns a snapshot of all ranks' windows and running totals.

        The snapshot loads at any world size, and the window is not reset. After a
        TransportError, pass a new group of the remaining ranks as `survivors`.
        """

    def snapshot(self) -> bytes:
        """
        A snapshot of the merged state as of the last `sync`, `save` or `load`.

        It does not communicate, so one rank may call it alone.
        """

    def load(self, snapshot: bytes) -> None:
        """
        Replaces this rank's records with a snapshot. It does not communicate.

        The snapshot counts once, however many ranks load it.
        """

def sync(metrics: Metrics, label: str, step: int | None, reset: bool, undo: Undo, functions: dict[str, Any]) -> rankwise._recording.report.Report: ...

def take(metrics: Metrics) -> bytes: ...

def absorb(metrics: Metrics, state: bytes, key: str | None) -> bool: ...

class PendingReport:
    def done(self) -> bool: ...

    def result(self, functions: dict[str, Any]) -> rankwise._recording.report.Report: ...

def start_sync(metrics: Metrics, label: str, step: int | None, reset: bool, functions: dict[str, Any]) -> PendingReport: ...

def local(metrics: Metrics, functions: dict[str, Any]) -> rankwise._recording.report.Report: ...

class Plan:
    """
    Describes which samples a sampler gives to each rank and batch.

    An evaluation with a plan needs no ids. Make a plan with one of the static
    methods. `size` is the number of samples in the dataset. `order` is the shuffle: a
    permutation of the ids, the same on every rank.
    """

    @staticmethod
    def distributed_sampler(size: int, *, batch_size: int = 1, world_size: int = 1, sampler_drop_last: bool = False, loader_drop_last: bool = False, order: rankwise._types.Values | None = None) -> Plan:
        """The plan of PyTorch's `DistributedSampler` under a `DataLoader`."""

    @staticmethod
    def batch_shard(size: int, *, batch_size: int = 1, world_size: int = 1, drop_last: bool = False, even_batches: bool = True, split_batches: bool = False, order: rankwise._types.Values | None = None) -> Plan:
        """The plan of Accelerate's `BatchSamplerShard`."""

    @staticmethod
    def strided(size: int, *, batch_size: int = 1, world_size: int = 1, drop_last: bool = False, order: rankwise._types.Values | None = None) -> Plan:
        """Each rank takes `ids[rank::world_size]`, with no padding."""

    @staticmethod
    def contiguous(size: int, *, batch_size: int = 1, world_size: int = 1, drop_last: bool = False, balanced: bool = True, order: rankwise._types.Values | None = None) -> Plan:
        """
        Each rank takes one contiguous range of the samples, with no padding.

        The ranges are those of `torch.tensor_split`, or of `torch.chunk` with
        `balanced=False`.
        """

    @property
    def size(self) -> int:
        """The number of samples."""

    @property
    def world_size(self) -> int:
        """The number of data-parallel ranks."""

    def steps(self, rank: int) -> int:
        """How many batches the rank has."""

    def batch_size(self, rank: int, step: int) -> int:
        """How many slots a batch has, filler included."""

    def slot(self, rank: int, step: int, index: int) -> tuple[int, bool]:
        """
        The id at position `index` of a batch, and whether that sample is filler.
        """

    def batch(self, rank: int, step: int) -> list[int]:
        """The ids of one batch, filler included."""

    def batches(self, rank: int) -> list[list[int]]:
        """
        The ids of each of a rank's batches, for a DataLoader's `batch_sampler`.
        """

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
    def metrics(self) -> rankwise._recording.report.Report: ...

    def ids(self) -> Indices: ...

    def parts(self) -> Indices: ...

    def rows(self) -> dict[str, Rows]: ...

    def coverage(self) -> Coverage: ...

class Evaluation:
    def __init__(self, group: Group, size: int | None, plan: Plan | None, allow_missing: bool, allow_repeats: bool, shard: int | None, root: int | None, sink: Callable[[rankwise._types.Array, rankwise._types.Array, Mapping[str, Rows]], None] | None, name: str, strict: bool, parts: int | None) -> None: ...

    def doubt(self, warning: str) -> None: ...

    def fingerprint(self, key: int, digest: int) -> None: ...

    def flush(self, allow_repeats: bool) -> None: ...

    def finish(self, label: str, step: int | None, allow_missing: bool, allow_repeats: bool, undo: Undo, functions: dict[str, Any]) -> EvaluationResult: ...

    def save(self, label: str, step: int | None, allow_repeats: bool, survivors: Group | None) -> bytes: ...

    def load(self, snapshot: bytes) -> None: ...

    def take(self, allow_repeats: bool) -> bytes: ...

    def absorb(self, state: bytes, key: str | None) -> bool: ...

    def discard(self, name: str | None) -> None: ...

    def local(self, functions: dict[str, Any]) -> EvaluationResult: ...

    def plan(self) -> Plan | None: ...

    def resumed(self) -> Indices: ...

    def remaining(self) -> Indices: ...

class Batch(Recorder):
    def __init__(self, evaluation: Evaluation, ids: rankwise._types.Ids | None, part: rankwise._types.Values | None) -> None: ...

    def discard(self) -> None:
        """
        Rolls back all that this batch has recorded, so that you can retry it.

        Without a retry, its samples are listed in `coverage.unrecorded`. Under a plan,
        retry before a later batch records.
        """

    def skip(self) -> None:
        """
        Marks this batch as left empty on purpose. Its samples then count as seen.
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
        """
        Collective. Whether to take another step: true while any rank has a batch.
        """

    @property
    def filler(self) -> bool:
        """
        Whether this rank has run out of batches while others have not.

        It must still make the step's collective calls, on any input, and keep that input
        out of its gradients and metrics.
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
