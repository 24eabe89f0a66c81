"""Calls a collate function on samples of our choice, and leaves no trace of it."""

import copy
import random
import warnings
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from itertools import islice
from types import FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np
import torch

from .columns import Path, columns_of

# A longer list or dict is data, such as a vocabulary.
_MOST_ITEMS = 64


def trials(collate: Callable[[Any], Any], batches: Iterable[list[Any]]) -> list[dict[Path, Any]]:
    """The columns that it makes of each list of samples. There are none where it raises."""
    made = []
    with state_kept(collate), warnings.catch_warnings(action="ignore"):
        for samples in batches:
            try:
                made.append(columns_of(collate([_copied(sample) for sample in samples])))
            except Exception:  # It was not written for these batches.
                made.append({})
    return made


def _copied(value: Any) -> Any:
    """deepcopy would copy the whole dataset that a tensor is a view of."""
    if isinstance(value, torch.Tensor):
        return value.detach().clone()
    if type(value) in (list, tuple):
        return type(value)(map(_copied, value))
    if type(value) is dict:
        return {key: _copied(part) for key, part in value.items()}
    return copy.deepcopy(value)


@contextmanager
def state_kept(owner: object) -> Iterator[None]:
    """Puts back the global random states, and the generators and attributes that `owner` has."""
    with ExitStack() as undo:
        undo.callback(random.setstate, random.getstate())
        undo.callback(np.random.set_state, np.random.get_state())
        undo.callback(torch.set_rng_state, torch.get_rng_state())
        if torch.cuda.is_initialized():  # type: ignore[no-untyped-call]
            undo.callback(torch.cuda.set_rng_state, torch.cuda.get_rng_state())
        _keep(owner, undo, depth=4)
        yield


def _keep(value: Any, undo: ExitStack, depth: int) -> None:
    if isinstance(value, torch.Generator | np.random.RandomState):
        undo.callback(value.set_state, value.get_state())  # type: ignore[arg-type]
    elif isinstance(value, np.random.Generator):
        undo.callback(setattr, value.bit_generator, "state", value.bit_generator.state)
    elif isinstance(value, random.Random) and not isinstance(value, random.SystemRandom):
        undo.callback(value.setstate, value.getstate())
    elif depth > 0:
        for held in _held_by(value, undo):
            _keep(held, undo, depth - 1)


def _held_by(value: Any, undo: ExitStack) -> list[Any]:
    """What a function or an object refers to. Its counters, such as of batches, are put back."""
    if isinstance(value, partial):
        return [value.func, *value.args, *value.keywords.values()]
    if isinstance(value, MethodType):
        return [value.__self__, value.__func__]
    if isinstance(value, FunctionType):
        names = [name for name in value.__code__.co_names if name in value.__globals__]
        held = [*(value.__globals__[name] for name in names), *(value.__defaults__ or ())]
        _keep_counters(value.__globals__, names, undo)
        for cell in value.__closure__ or ():
            with suppress(ValueError):  # The cell is empty.
                held.append(cell.cell_contents)
                if isinstance(held[-1], int):
                    undo.callback(setattr, cell, "cell_contents", held[-1])
        return held
    if isinstance(value, type | ModuleType):
        return []
    if type(value) in (list, tuple):
        return list(value[:_MOST_ITEMS])
    if type(value) in (dict, Counter, defaultdict):
        _keep_counters(value, islice(value, _MOST_ITEMS), undo)
        return list(islice(value.values(), _MOST_ITEMS))
    attributes = getattr(value, "__dict__", {})
    _keep_counters(attributes, attributes, undo)
    return list(attributes.values())


def _keep_counters(owner: dict[Any, Any], names: Iterable[Any], undo: ExitStack) -> None:
    counters = {name: owner[name] for name in names if isinstance(owner[name], int)}
    undo.callback(dict.update, owner, counters)
