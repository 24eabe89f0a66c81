"""Private copies of a user's metric. All use of TorchMetrics' internals is in this file."""

import copy
import inspect
import pickle
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import reduce
from typing import Any

import torch
import torchmetrics
from torch import nn
from torchmetrics import Metric, MetricCollection
from torchmetrics.utilities.data import dim_zero_max, dim_zero_min, dim_zero_sum

from .calls import Call, leaves, moved, same, tensors_in

# Tensors and lists, by the metric's number among the parts and the state's name.
States = dict[tuple[int, str], Any]

_EXTREMES = {dim_zero_max: torch.maximum, dim_zero_min: torch.minimum}
_NO_GROUPS = {"_enable_compute_groups": False, "_groups_checked": False, "_groups": {}}
_NEEDED = {Metric: ("_reductions", "_update_count"), MetricCollection: tuple(_NO_GROUPS)}
_NOT_MEMORY = {"_modules", "_parameters", "_update_count", "_computed", "update", "compute"}


class Copy:
    """It shares the networks and tokenizers of a Metric or a MetricCollection."""

    def __init__(self, source: nn.Module) -> None:
        memo = {id(shared): shared for shared in _shared_by(source)}
        self._shared = set(memo)
        self.metric: Any = copy.deepcopy(source, memo)
        # Unlike modules(), this also finds those in plain lists.
        self._modules = [each for each in memo.values() if isinstance(each, nn.Module)]
        self.parts: list[Any] = [each for each in self._modules if isinstance(each, Metric)]

    @classmethod
    def blank(cls, source: nn.Module) -> "Copy":
        """It is reset, and neither it nor its copies ever sync."""
        made = cls(source)
        for module in made._modules:
            _check_internals(module)
            # A collection guesses from its first batch which of its metrics can share states.
            if isinstance(module, MetricCollection):
                vars(module).update(copy.deepcopy(_NO_GROUPS))
        for part in made.parts:
            part.distributed_available_fn = _never
            # Those of a compute group are one object.
            for name, state in part.metric_state.items():
                setattr(part, name, moved(state, part.device, copy=True))
        for part in made.parts:
            part.reset()
        return made

    def kept_by_reset(self) -> States:
        """The states of a blank copy that are not the defaults."""
        defaults = Copy(self.metric)
        for part in defaults.parts:
            Metric.reset(part)
        return self.changes_since(defaults.states)

    @property
    def states(self) -> States:
        return {
            (number, name): state
            for number, part in enumerate(self.parts)
            for name, state in part.metric_state.items()
        }

    def update(self, call: Call) -> None:
        positional = [call[key] for key in sorted(key for key in call if isinstance(key, int))]
        self.metric.update(*positional, **{k: v for k, v in call.items() if isinstance(k, str)})

    def is_sum_or_extreme(self, key: tuple[int, str]) -> bool:
        number, name = key
        part = self.parts[number]
        declared = part._reductions[name] in (dim_zero_sum, *_EXTREMES)
        return declared and isinstance(getattr(part, name), torch.Tensor)

    def changes_since(self, blank: States) -> States:
        """The states that differ, on the CPU. They are copies: a view would keep a whole batch."""
        return {
            key: moved(state, "cpu", copy=True)
            for key, state in self.states.items()
            if not _is_unchanged(state, blank.get(key))
        }

    def add(self, changes: Sequence[States], blank: States) -> None:
        """Takes what other copies have gained, in the order given."""
        for key, state in self.states.items():
            part, name = self.parts[key[0]], key[1]
            gains = [each[key] for each in changes if key in each]
            if isinstance(state, list):
                device = "cpu" if part.compute_on_cpu else part.device
                state.extend(moved(item, device) for items in gains for item in items)
            elif gains:
                extreme = _EXTREMES.get(part._reductions[name])
                merged = (
                    reduce(extreme, gains, state.cpu())
                    if extreme
                    else _sum(state.cpu(), gains, blank[key].cpu())
                )
                setattr(part, name, merged.to(state.device))
        for part in self.parts:
            part._update_count = max(part._update_count, 1)

    def other_attributes(self) -> dict[tuple[int, str], bytes]:
        """What is no state, in a form that shows any change. These bytes are only compared."""
        found = {}
        for number, module in enumerate(self._modules):
            skipped = _NOT_MEMORY.union(module.metric_state if isinstance(module, Metric) else ())
            for name, value in vars(module).items():
                if name not in skipped and id(value) not in self._shared:
                    with suppress(pickle.PicklingError, AttributeError, TypeError, RuntimeError):
                        found[number, name] = pickle.dumps(value)
        return found

    def settings(self) -> list[str]:
        """Each part's class, and the plain arguments of its constructor that it has kept."""
        found = []
        for part in self.parts:
            kind = type(part).__name__
            found.append(kind)
            for name in _constructor_parameters(type(part)):
                value = getattr(part, name, ...)
                value = value.tolist() if isinstance(value, torch.Tensor) else value
                plain = all(isinstance(x, int | float | str | None) for x in leaves(value))
                # Ranks rightly differ in their devices.
                if plain and "device" not in name:
                    found.append(f"{kind}({name}={value!r})")
        return found


def _never() -> bool:
    return False


def _is_unchanged(state: object, blank: object) -> bool:
    if isinstance(state, torch.Tensor) and isinstance(blank, torch.Tensor):
        return state.shape == blank.shape and bool(same(state, blank.to(state.device)).all())
    return isinstance(state, list) and not state


def _sum(state: torch.Tensor, gains: Sequence[torch.Tensor], blank: torch.Tensor) -> torch.Tensor:
    dtype = reduce(torch.promote_types, {gain.dtype for gain in gains}, state.dtype)
    # A float32 sum over many rows would lose digits that a sum over batches keeps.
    wide = torch.promote_types(dtype, torch.float64 if dtype.is_floating_point else torch.int64)
    total = state.to(wide)
    for gain in gains:
        total = total + (gain.to(wide) - blank)
    return total.to(dtype)


def _shared_by(module: nn.Module) -> Iterator[object]:
    if not any(isinstance(each, Metric) for each in module.modules()):
        if next(module.parameters(), None) is not None:
            yield module
        return
    states = module.metric_state if isinstance(module, Metric) else {}
    for name, value in vars(module).items():
        # A tokenizer is slow to copy, and notes the options of its last call.
        if name == "process_group" or type(value).__module__.startswith("transformers."):
            yield value
        # forward leaves tensors with a graph here. They cannot be copied, and blank drops them.
        elif name in states or name in ("_forward_cache", "_computed"):
            yield from (tensor for tensor in tensors_in(value) if not tensor.is_leaf)
    for child in module.children():
        yield from _shared_by(child)


def _constructor_parameters(kind: type) -> list[str]:
    own = [base for base in kind.__mro__ if issubclass(base, Metric) and base is not Metric]
    constructors = [vars(base)["__init__"] for base in own if "__init__" in vars(base)]
    return sorted({name for each in constructors for name in inspect.signature(each).parameters})


def _check_internals(module: nn.Module) -> None:
    for kind, names in _NEEDED.items():
        if isinstance(module, kind) and (missing := set(names) - set(vars(module))):
            raise ImportError(
                f"rankwise needs {min(missing)} of torchmetrics.{kind.__name__}, which version "
                f"{torchmetrics.__version__} lacks. Install version 1.9, or update rankwise."
            )
