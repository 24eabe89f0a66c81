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
from ._recording.metrics import Report
from ._types import Keys, Values

if TYPE_CHECKING:
    import torch

Nan = Literal["propagate", "skip"]


class Moments(NamedTuple):
    """An entry for each of this rank's rows, in their order. NaN where a key has too few values."""

    mean: Any
    std: Any
    count: Any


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
    """Collective. The mean and deviation of each key's values, such as each prompt's rewards.

    A key's rows may lie on any ranks; with `rows_per_key`, it must have that many. The results are
    float64 (float32 on MPS), and are tensors on the same device if the values are. It waits for
    that device.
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
    """Collective. (values - mean) / sqrt(var + epsilon), by the mean and variance over all ranks.

    Elements that are masked or skipped become 0. The result is as in moments_by_key.
    """
    whitened = _core.whiten(group, values, mask, nan, shard, correction, epsilon, label, step)
    return like(values, whitened)


def count_tokens(
    group: Group, *masks: Values, shard: int | None = None, label: str = "", step: int | None = None
) -> int:
    """Collective. How many elements of all ranks' masks are not zero.

    With a mask for each micro-batch, that is what to divide the summed loss by under gradient
    accumulation.
    """
    return _core.count_tokens(group, list(masks), shard, label, step)


class Lockstep(_core.Lockstep):
    """Keeps a loop in step where ranks have unequal or unknown numbers of batches.

    A model with collectives of its own needs that. It costs one exchange a step.
    """

    def __init__(self, group: Group) -> None:
        super().__init__(group)


class EarlyStopping:
    """Tracks the best value of one metric, and says when to stop.

    It does not communicate: reports are the same on every rank, so the decisions are too.

    Args:
        patience: Stop after this many reports in a row that bring no improvement.
        min_change: An improvement beats the best value by more than this.
        stop_on_nan: Stop at the first NaN. Otherwise NaN is just no improvement.
        allow_absent: Pass over a report that lacks the metric, instead of raising.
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
        """Whether the report has a new best value, which is the moment to save a checkpoint.

        It also takes values of your own, as in update({"perplexity": math.exp(report["loss"])}).
        Derive them from reports alone, or the ranks may decide differently.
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
        """The best value, the reports since it, and whether to stop."""
        return checkpoint.to_state(self._core.snapshot())

    def load_state_dict(self, state: Mapping[str, str]) -> None:
        """Goes on from the state of one with the same metric and goal. Call it on every rank."""
        self._core.load(checkpoint.from_state(state))

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_core": self._core.snapshot()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._core = _core.EarlyStopping(self._metric, *self._options)
        self._core.load(state["_core"])

    @property
    def should_stop(self) -> bool:
        """Once true, it stays true."""
        return self._core.should_stop()

    @property
    def best(self) -> float | None:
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
    """Checks the inputs of one step, and tells all ranks the outcome.

    Run it before the step's own collectives: then one rank's bad batch leaves nobody waiting in
    them. It reads only lengths and shapes, so it never waits for a device. Whatever is wrong must
    reach all ranks, so only `run` raises.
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
        """A list, an array or a tensor, which must have an entry for each sample."""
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
        """An array shaped [batch] or [batch, 1], or a list whose items are shaped [] or [1]."""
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
        """Notes a fault that you found yourself."""
        self._core.refuse(what, expected, actual)
        return self

    def run(self, *, label: str = "", step: int | None = None) -> dict[str, Any]:
        """Collective. Raises invalid_step on every rank if any has found a fault.

        Otherwise returns the inputs by name, with tensors on the device and scores as scalars.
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
