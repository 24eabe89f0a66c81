"""The private parts of Lightning that the mixin needs, and how it stands in for a method.

Public hooks do not reach what loggers and monitors read, what `validate` returns for each loader,
or a loader before the loop starts on it.
"""

import inspect
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from importlib import import_module
from typing import Any

_PACKAGES = "lightning.pytorch", "pytorch_lightning"
_RESULTS = "trainer.connectors.logger_connector.result._ResultCollection"
_LOOP = "run", "reset", "batch_progress", "_combined_loader"
_NEEDED = {
    "core.module.LightningModule": ("_trainer",),
    "loops.training_epoch_loop._TrainingEpochLoop": ("_results", "_should_check_val_fx"),
    "loops.evaluation_loop._EvaluationLoop": (
        *_LOOP,
        *("restarting", "_results", "_logged_outputs", "_seen_batches_per_dataloader"),
    ),
    "loops.prediction_loop._PredictionLoop": _LOOP,
    "utilities.combined_loader.CombinedLoader": ("_mode",),
    _RESULTS: ("metrics", "batch", "dataloader_idx", "DATALOADER_SUFFIX"),
    f"{_RESULTS}.log": (
        *("prog_bar", "logger", "on_step", "on_epoch", "reduce_fx", "batch_size"),
        *("add_dataloader_idx", "sync_dist", "sync_dist_group", "rank_zero_only"),
    ),
}
_NEEDED_OF_TORCHMETRICS = {
    "Metric": ("metric_state", "_sync_dist", "_reductions", "_update_count", "_computed")
}


def package_of(kind: type) -> str | None:
    """The name under which a class has imported Lightning. None if it is no LightningModule."""
    homes = {base.__module__ for base in kind.__mro__}
    return next((name for name in _PACKAGES if f"{name}.core.module" in homes), None)


@cache
def check_internals(package: str) -> None:
    _check(package, _NEEDED, tested="2.6")
    _check("torchmetrics", _NEEDED_OF_TORCHMETRICS, tested="1.9")


def _check(package: str, needed: Mapping[str, Iterable[str]], *, tested: str) -> None:
    library = import_module(package)
    for path, names in needed.items():
        owner: Any = library
        for part in path.split("."):
            owner = getattr(owner, part, None)
        if missing := [name for name in names if name not in _names_in(owner)]:
            raise ImportError(
                f"ModuleMixin needs {missing[0]} of {package}.{path}, which version "
                f"{library.__version__} lacks. Install version {tested}, or update rankwise."
            )


def _names_in(owner: Any) -> set[str]:
    """A function's parameters, or a class's attributes with those that its constructor sets."""
    if isinstance(owner, type):
        return {*dir(owner), *inspect.unwrap(vars(owner)["__init__"]).__code__.co_names}
    return set(inspect.signature(owner).parameters) if owner else set()


def stock_method(owner: object, name: str) -> Any:
    """The method as the class has it, whatever stands in for it."""
    return getattr(type(owner), name).__get__(owner)


class StandIn:
    """Takes the place of one object's method. A pickle or a copy of the object gets the stock one.

    Callbacks copy the module in mid-run, and a loader's workers may be sent the whole trainer.
    """

    def __init__(self, owner: object, name: str, function: Callable[..., Any]) -> None:
        self._place = owner, name
        self._function = function

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self._function(*args, **kwargs)

    def __reduce__(self) -> tuple[Any, ...]:
        return getattr, self._place


def replace(owner: object, name: str, function: Callable[..., Any]) -> None:
    vars(owner)[name] = StandIn(owner, name, function)


@contextmanager
def replaced(owner: object, **functions: Callable[..., Any]) -> Iterator[None]:
    attributes = vars(owner)
    before = {name: attributes[name] for name in functions if name in attributes}
    for name, function in functions.items():
        replace(owner, name, function)
    try:
        yield
    finally:
        for name in functions:
            attributes.pop(name, None)
        attributes.update(before)
