"""Calls of `self.log` as metrics of the core, and back.

A metric's name holds all that is needed to show it, so a rank can show what it never logged.
"""

import json
from functools import lru_cache
from typing import Any, NamedTuple

import torch

from .._recording.metrics import Metrics
from .._recording.report import Report

# Keeps the mixin's metrics apart from the user's, with which they share an exchange. Checkpoints
# hold these names.
OWN = "lightning:"
_OPTIONS = f"{OWN}options:"


class Key(NamedTuple):
    """Lightning keeps one value for each of these."""

    hook: str
    name: str
    # "_step" or "_epoch", for a name that is logged both ways.
    fork: str = ""
    loader_suffix: str = ""

    @property
    def label(self) -> str:
        return self.name + self.fork + self.loader_suffix

    @property
    def label_without_fork(self) -> str:
        return self.name + self.loader_suffix


class Call(NamedTuple):
    key: Key
    value: torch.Tensor
    verb: str
    weight: Any
    is_weight_given: bool
    asks_to_sync: bool
    on_step: bool
    on_epoch: bool
    to_logger: bool
    to_bar: bool
    # Of two hooks that log one name, the later one's value is shown.
    order: int

    def key_for(self, *, on_step: bool) -> Key:
        if self.on_step and self.on_epoch:
            return self.key._replace(fork="_step" if on_step else "_epoch")
        return self.key

    def record(self, metrics: Metrics, *, on_step: bool, by: int | None = None) -> None:
        name = name_of(self.key_for(on_step=on_step))
        if self.verb == "mean":
            metrics.mean(name, self.value, weight=self.weight, by=by)
        else:
            getattr(metrics, self.verb)(name, self.value, by=by)
        # Apart from the value, since ranks may differ in these.
        metrics.min(f"{_OPTIONS}{self.to_logger:d}{self.to_bar:d}{name}", self.order)


class Entry(NamedTuple):
    """A value of all ranks."""

    value: float
    to_logger: bool = True
    to_bar: bool = False


@lru_cache(maxsize=4096)
def name_of(key: Key) -> str:
    return OWN + json.dumps(key, ensure_ascii=False)


@lru_cache(maxsize=4096)
def _key_of(name: str) -> Key:
    return Key(*json.loads(name.removeprefix(OWN)))


def entries_in(report: Report, loader_suffix: str = "") -> dict[Key, Entry]:
    """What was logged, and then what the user has recorded with verbs."""
    entries: dict[Key, Entry] = {}
    notes = [name for name in report if name.startswith(_OPTIONS)]
    for note in sorted(notes, key=report.__getitem__):
        options = note.removeprefix(_OPTIONS)
        if (name := options[2:]) in report:  # A mean without any weight is absent.
            key = _key_of(name)
            _, to_logger, to_bar = entries.get(key, (0, False, False))
            entries[key] = Entry(
                report[name], to_logger or options[0] == "1", to_bar or options[1] == "1"
            )
    for name, value in report.items():
        if not name.startswith(OWN):
            entries[Key("", name, "", loader_suffix)] = Entry(value)
    return entries
