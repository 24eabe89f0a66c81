"""What a training step needs from all ranks."""

from collections.abc import Mapping
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Self

from . import _core
from ._data.arrays import is_array, is_tensor
from ._data.values import like
from ._errors import WrongArgument
from ._groups.group import Group
from ._recording import checkpoint
from ._recording.report import Report
from ._types import Keys, Values

if TYPE_CHECKING:
    import torch

Nan = Literal["propagate", "skip"]


class Moments(NamedTuple):
    """The result of `moments_by_key`, with an entry for each of this rank's rows, in their order.

    An entry is NaN where its key has too few values.
    """

    mean: Any
    """The mean of the row's key."""
    std: Any
    """The standard deviation of the row's key."""
    count: Any
    """How many values of the row's key were used."""


def moments_by_key(
    group: Group,
    values: Values,
    keys: Keys,
    *,
    mask: Values | None = None,
    nan: Nan = "propagate",
    shard: int | None = None,
    correction: int = 1,
    rows_per_key: int | None = None,
    label: str = "",
    step: int | None = None,
) -> Moments:
    """Collective. The mean and standard deviation of each key's values over all ranks.

    Use it for each prompt's rewards in GRPO, for example. A key's rows may be on any ranks. With
    `rows_per_key`, each key must have that many rows. `mask`, `nan`, `shard` and `correction` are
    as in `Recorder.std`.

    The results are float64 (float32 on MPS). If the values are a tensor, the call waits for its
    device, and the results are tensors on that device.
    """
    moments = _core.moments_by_key(
        group, values, keys, mask, nan, shard, correction, rows_per_key, label, step
    )
    return Moments(*(like(values, moment) for moment in moments))


def whiten(
    group: Group,
    values: Values,
    *,
    mask: Values | None = None,
    nan: Nan = "propagate",
    shard: int | None = None,
    correction: int = 1,
    epsilon: float = 1e-8,
    label: str = "",
    step: int | None = None,
) -> Any:
    """Collective. Returns `(values - mean) / sqrt(var + epsilon)`, by all ranks' mean and variance.

    Elements that are masked or skipped become 0. The result has the type and device that
    `moments_by_key` would give.
    """
    whitened = _core.whiten(group, values, mask, nan, shard, correction, epsilon, label, step)
    return like(values, whitened)


def count_tokens(
    group: Group, *masks: Values, shard: int | None = None, label: str = "", step: int | None = None
) -> int:
    """Collective. Counts the nonzero elements of all ranks' masks.

    Under gradient accumulation, pass a mask for each micro-batch, and divide the summed loss by the
    result.
    """
    return _core.count_tokens(group, list(masks), shard, label, step)


class Lockstep(_core.Lockstep):
    """Keeps every rank in a loop until all ranks have run out of batches.

    A model that makes collective calls of its own needs this when ranks have unequal or unknown
    numbers of batches. It costs one exchange a step.
    """

    def __init__(self, group: Group) -> None:
        super().__init__(group)


class EarlyStopping:
    """Tracks the best value of one metric, and says when to stop training.

    It does not communicate: every rank has the same report, so all ranks make the same decision.

    Args:
        metric: The metric's name in the reports.
        goal: Whether lower or higher values are better.
        patience: Stop after this many reports in a row without an improvement. With None, only the
            best value is tracked.
        min_change: A value must beat the best one by more than this to count as an improvement.
        stop_on_nan: Stop at the first NaN. Otherwise a NaN counts as no improvement.
        allow_absent: Ignore a report that lacks the metric, instead of raising unknown_name.
    """

    def __init__(
        self,
        metric: str,
        *,
        goal: Literal["minimize", "maximize"] = "minimize",
        patience: int | None = None,
        min_change: float = 0.0,
        stop_on_nan: bool = False,
        allow_absent: bool = False,
    ) -> None:
        self._metric = metric
        self._options = goal, patience, min_change, stop_on_nan, allow_absent
        self._core = _core.EarlyStopping(metric, *self._options)

    def update(self, report: Mapping[str, Any]) -> bool:
        """Returns whether the report has a new best value: the moment to save a checkpoint.

        It also takes values of your own, as in `update({"perplexity": math.exp(report["loss"])})`.
        Compute them from reports alone, or the ranks may decide differently.
        """
        if isinstance(report, Report):
            return self._core.update(report._core)
        if not isinstance(report, Mapping):
            raise WrongArgument(
                "invalid_argument",
                f"report is a {type(report).__name__}. Give a Report, or a dict such as "
                f"{{{self._metric!r}: value}}.",
            )
        name = self._metric
        return self._core.update_with({name: _number(name, report[name])} if name in report else {})

    def state_dict(self) -> dict[str, str]:
        """The state for a checkpoint: the best value, the reports since, and whether to stop."""
        return checkpoint.to_state(self._core.snapshot())

    def load_state_dict(self, state: Mapping[str, str]) -> None:
        """Resumes from a state with the same metric and goal. Call it on every rank."""
        self._core.load(checkpoint.from_state(state))

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_core": self._core.snapshot()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._core = _core.EarlyStopping(self._metric, *self._options)
        self._core.load(state["_core"])

    @property
    def should_stop(self) -> bool:
        """Whether training should stop. Once true, it stays true."""
        return self._core.should_stop()

    @property
    def best(self) -> float | None:
        """The best value so far, or None if there has been none."""
        return self._core.best()


def _number(name: str, value: Any) -> float:
    if is_array(value) and getattr(value, "shape", None) in ((), (1,)):
        value = value.item()
    if not isinstance(value, Real):
        raise WrongArgument(
            "invalid_dtype", f"{name!r} is a {type(value).__name__}. Give one number."
        )
    return (
        int(value) if isinstance(value, Integral) and int(value).bit_length() < 64 else float(value)
    )


class StepCheck:
    """Checks the inputs of one training step, and tells all ranks the outcome.

    Run it before the step's own collectives, so that one rank's bad batch does not leave the others
    waiting in them. It reads only lengths and shapes, so it never waits for a device. Only `run`
    raises, because every fault must reach all ranks.

    `batch_size` is the number of samples on this rank. `run` moves tensors to `device`.
    """

    def __init__(
        self, group: Group, batch_size: int, *, device: "torch.device | str | None" = None
    ) -> None:
        """`batch_size` is this rank's own."""
        self._core = _core.StepCheck(group, batch_size)
        self._device = device
        self._inputs: dict[str, Any] = {}
        self._scores: set[str] = set()

    def field(self, name: str, values: object) -> Self:
        """Checks that a list, an array or a tensor has an entry for each sample."""
        if is_array(values):
            if (shape := self._shape(repr(name), values)) is not None:
                self._core.array(name, shape)
        else:
            for index, item in enumerate(self._items(name, values)):
                if is_array(item):
                    self._shape(f"{name!r}[{index}]", item)
        self._inputs[name] = values
        return self

    def scores(self, name: str, values: object) -> Self:
        """Checks that there is one score for each sample.

        Give an array shaped [batch] or [batch, 1], or a list whose items are shaped [] or [1].
        """
        if is_array(values):
            if (shape := self._shape(repr(name), values)) is not None:
                self._core.scores(name, shape)
        else:
            for index, item in enumerate(self._items(name, values)):
                what = f"{name!r}[{index}]"
                if not is_array(item):
                    if not isinstance(item, Real):
                        self.refuse(what, "a number", type(item).__name__)
                elif (shape := self._shape(what, item)) is not None:
                    self._core.score(name, index, shape)
        self._inputs[name] = values
        self._scores.add(name)
        return self

    def refuse(self, what: str, expected: str, actual: str) -> Self:
        """Adds a fault that you found yourself. `what` names the input."""
        self._core.refuse(what, expected, actual)
        return self

    def run(self, *, label: str = "", step: int | None = None) -> dict[str, Any]:
        """Collective. Raises invalid_step on every rank if any rank has found a fault.

        Otherwise it returns the inputs by name, with tensors on the device and scores as scalars.
        """
        self._core.run(label, step)
        return {name: self._tidy(item, name in self._scores) for name, item in self._inputs.items()}

    def _items(self, name: str, values: object) -> list[Any] | tuple[Any, ...]:
        if isinstance(values, list | tuple):
            self._core.length(name, len(values))
            return values
        self.refuse(repr(name), "a list or an array", type(values).__name__)
        return []

    def _shape(self, what: str, array: Any) -> list[int] | None:
        if is_tensor(array) and (array.is_nested or array.is_meta):
            self.refuse(what, "a dense tensor with values", "a nested or meta tensor")
        elif not hasattr(array, "shape") or len(array.shape) > _core.most_dimensions:
            self.refuse(what, f"a shape of up to {_core.most_dimensions} dimensions", "another")
        else:
            return list(array.shape)
        return None

    def _tidy(self, values: Any, are_scores: bool) -> Any:
        if is_array(values):
            return self._move(values.reshape(-1) if are_scores else values)
        return [
            self._move(item.reshape(()) if are_scores and is_array(item) else item)
            for item in values
        ]

    def _move(self, value: Any) -> Any:
        if self._device is None or not is_tensor(value):
            return value
        import torch

        to_cuda = torch.device(self._device).type == "cuda"
        if to_cuda and value.is_cpu and value.layout == torch.strided:
            # A blocking copy, or one from pageable memory, would wait for the stream with no
            # deadline. Not pin_memory(): the caller may overwrite a tensor that is pinned already.
            value = torch.empty_like(value, device="cpu", pin_memory=True).copy_(value)
        return value.to(self._device, non_blocking=to_cuda)
