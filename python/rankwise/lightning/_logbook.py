"""Stands between `self.log` and all that read Lightning's results.

Lightning still gets every call, but without its collectives and its loggers. So it checks the
arguments as ever, and has this rank's value to show until that of all ranks is known.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any

import torch

from .._errors import InputError
from .._groups.group import Group
from .._recording.columns import columns_of
from .._recording.metrics import Metrics
from ._calls import Call, Entry, Key
from ._internals import package_of, replaced, stock_method
from ._ranks import Ranks

_VERBS: dict[Any, str] = {
    **dict.fromkeys(["mean", "avg", torch.mean], "mean"),
    **dict.fromkeys(["sum", sum, torch.sum], "sum"),
    **dict.fromkeys(["min", min, torch.min], "min"),
    **dict.fromkeys(["max", max, torch.max], "max"),
}
# With both flags Lightning neither reduces nor advises to.
_KEPT_LOCAL = {"logger": False, "sync_dist": True, "rank_zero_only": True}


class Logbook:
    def __init__(
        self, trainer: Any, results: Any, ranks: Ranks, take: Callable[[Call], None]
    ) -> None:
        self._trainer = trainer
        self._results = results
        self._ranks = ranks
        self._take = take
        self._stock_log = stock_method(results, "log")
        utilities = import_module(f"{package_of(type(trainer.lightning_module))}.utilities.data")
        self._extract_batch_size = utilities.extract_batch_size
        self._orders: dict[Key, int] = {}
        self._local_keys: list[str] = []
        self._batch_sizes: dict[bool, int] = {}
        # By whether they are a step's values or an epoch's.
        self._shown: dict[bool, dict[Key, tuple[Entry, torch.Tensor]]] = {True: {}, False: {}}
        self._is_filler = False

    @contextmanager
    def in_charge(self) -> Iterator[None]:
        try:
            with replaced(self._results, log=self._log, metrics=self._metrics):
                yield
        finally:
            # Later reads would show this rank's values, and a module without the mixin could not
            # log these names with other options.
            for key in self._local_keys:
                self._results.pop(key, None)

    def turn_page(self, *, is_filler: bool = False) -> None:
        """A batch begins or ends."""
        self._batch_sizes.clear()
        self._is_filler = is_filler

    def loader_suffix(self, index: int | None) -> str:
        return "" if index is None else str(self._results.DATALOADER_SUFFIX.format(index))

    def show(self, entries: dict[Key, Entry], *, on_step: bool) -> None:
        tensors = self.as_tensors([entry.value for entry in entries.values()])
        self._shown[on_step].update(
            zip(entries, zip(entries.values(), tensors, strict=True), strict=True)
        )
        if not self._results:  # Lightning does not look into them if this rank has logged nothing.
            found = self._metrics(on_step)
            self._trainer.callback_metrics.update(found["callback"])
            self._trainer.logged_metrics.update(found["log"])
            self._trainer.progress_bar_metrics.update(found["pbar"])

    def clear(self) -> None:
        for shown in self._shown.values():
            shown.clear()

    def as_tensors(self, values: list[float]) -> tuple[torch.Tensor, ...]:
        # Not every other device has float64.
        device = self._trainer.strategy.root_device
        home = device if device.type == "cuda" else "cpu"
        return torch.tensor(values, dtype=torch.float64, device=home).unbind()

    def _metrics(self, on_step: bool) -> Any:
        found = stock_method(self._results, "metrics")(on_step)
        for key, (entry, tensor) in self._shown[on_step].items():
            found["callback"][key.label] = found["callback"][key.label_without_fork] = tensor
            if entry.to_logger:
                found["log"][key.label] = tensor
            if entry.to_bar:
                found["pbar"][key.label] = float(entry.value)
        return found

    @torch.compiler.disable  # type: ignore[untyped-decorator]
    def _log(self, hook: str, name: str, value: Any, **options: Any) -> None:
        how = options["reduce_fx"]
        verb = _VERBS.get(how.lower() if isinstance(how, str) else how)
        # A TorchMetrics object syncs itself, and Lightning refuses any other reduction.
        if not isinstance(value, torch.Tensor) or verb is None:
            self._stock_log(hook, name, value, **options)
        elif self._is_for_some_ranks(options):
            self._leave_to_subgroup(hook, name, value, verb, options)
        elif self._is_filler:
            return
        elif options["rank_zero_only"] or not self._can_read(name, value):
            self._stock_log(hook, name, value, **options)
        else:
            call = self._call_of(hook, name, value, verb, options)
            self._log_locally(call, options)
            for on_step, shown in self._shown.items():
                shown.pop(call.key_for(on_step=on_step), None)
            self._take(call)

    def _log_locally(self, call: Call, options: dict[str, Any]) -> None:
        known = len(self._results)
        options = options | _KEPT_LOCAL | {"batch_size": call.weight}
        self._stock_log(call.key.hook, call.key.name, call.value, **options)
        if len(self._results) > known:
            self._local_keys.append(next(reversed(self._results)))

    def _call_of(
        self, hook: str, name: str, value: torch.Tensor, verb: str, options: dict[str, Any]
    ) -> Call:
        loader = self._results.dataloader_idx if options["add_dataloader_idx"] else None
        key = Key(hook, name, "", self.loader_suffix(loader))
        return Call(
            key,
            value,
            verb,
            self._weight(options) if verb == "mean" else 1,
            is_weight_given=options["batch_size"] is not None,
            asks_to_sync=bool(options["sync_dist"]),
            on_step=options["on_step"],
            on_epoch=options["on_epoch"],
            to_logger=bool(options["logger"]),
            to_bar=bool(options["prog_bar"]),
            order=self._orders.setdefault(key, len(self._orders)),
        )

    def _weight(self, options: dict[str, Any]) -> Any:
        if (given := options["batch_size"]) is not None:
            return given.reshape(()) if isinstance(given, torch.Tensor) else given
        if (batch := self._results.batch) is None:
            return 1
        on_epoch = options["on_epoch"]
        if on_epoch not in self._batch_sizes:
            # Lightning's way warns or raises on some batches, but is not used for a step's value.
            infer = self._extract_batch_size if on_epoch else _rows_of_first_tensor
            self._batch_sizes[on_epoch] = infer(batch)
        return self._batch_sizes[on_epoch]

    def _is_for_some_ranks(self, options: dict[str, Any]) -> bool:
        group = options["sync_dist_group"] if options["sync_dist"] else None
        return (
            group is not None and torch.distributed.get_world_size(group) < self._ranks.group.size
        )

    def _leave_to_subgroup(
        self, hook: str, name: str, value: torch.Tensor, verb: str, options: dict[str, Any]
    ) -> None:
        """Its ranks must all make the call, so filler is logged as nothing instead of left out."""
        # Lightning takes the mean of the ranks' counts, and truncates it if they are integers.
        weight = self._weight(options) * float(not self._is_filler) if verb == "mean" else None
        if self._is_filler and verb == "sum":
            value = torch.zeros_like(value)
        self._stock_log(hook, name, value, **options | {"batch_size": weight})

    def _can_read(self, name: str, value: torch.Tensor) -> bool:
        if type(value) is torch.Tensor and value.dtype in (torch.float32, torch.float64):
            return True
        try:
            Metrics(Group.solo()).sum("value", value)
        except InputError as error:
            self._ranks.warn_once([f"{name!r} is logged as without the mixin. {error}"])
            return False
        return True


def _rows_of_first_tensor(batch: Any) -> int:
    tensors = (column for column in columns_of(batch).values() if isinstance(column, torch.Tensor))
    return next(map(len, tensors), 1)
