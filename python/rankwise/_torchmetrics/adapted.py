"""One metric: what each row keeps for it, and its value from all rows.

A small row keeps its inputs, which are right for every class. A large one keeps the states that it
alone gives the metric, and each batch checks that these merge into its own.
"""

import math
import zlib
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from itertools import groupby, pairwise
from typing import Any

import torch
from torchmetrics import Metric, MetricCollection
from torchmetrics.wrappers import MinMaxMetric, Running

from .._errors import InputError, WrongArgument
from .calls import Call, bytes_in, joined, layout, leaves, moved, same, split, tensors_in, widened
from .copies import Copy, States

# A row's inputs; or a checksum of the metric's settings, and the row's states.
Entry = Call | tuple[int, States]

SMALL_ROW_BYTES = 16 << 10
# A metric's temporaries are several times its inputs.
UPDATE_BYTES = 64 << 20
# Relative differences between states: the most that counts as rounding in float32, the same for a
# network, which a GPU may run in TF32 or bfloat16, and the most that is ever let pass.
_ROUNDING, _NETWORK_ROUNDING, _WORST = 1e-4, 1e-2, 0.1

_COLLECT = "collect its inputs with rows.collect, and update it on result.rows"
_BATCHING = "pass probabilities in place of logits, or fix a setting such as data_range"


class Adapted:
    def __init__(self, name: str, metric: Any) -> None:
        if not (isinstance(metric, Metric) or (isinstance(metric, MetricCollection) and metric)):
            raise WrongArgument.of(f"torchmetrics[{name!r}]", metric, "a Metric or a collection")
        self._name = name
        self._blank = Copy.blank(metric)
        self._blank_states = self._blank.states
        self._has_float_state = any(t.is_floating_point() for t in tensors_in(self._blank_states))
        self._lone_row: Call | None = None
        self._has_network = next(metric.parameters(), None) is not None
        for part in self._blank.parts:
            if isinstance(part, Running | MinMaxMetric):
                raise InputError(
                    "invalid_argument",
                    f"{name!r} has a {type(part).__name__}, whose value is about the history of "
                    "calls and not about a dataset. Give the metric that it wraps.",
                )
        if kept := self._blank.kept_by_reset():
            raise InputError(
                "invalid_argument",
                f"{name!r} keeps {min(kept)[1]!r} through its reset, and that may hold only this "
                "rank's samples. Give a new metric, and feed it all samples in the evaluation.",
            )
        self.settings = self._blank.settings()
        self._checksum = zlib.crc32(ascii(self.settings).encode())

    def entries(self, call: Call, size: int, doubt: Callable[[str], None]) -> Sequence[Entry]:
        """What each row of a batch keeps."""
        path = f"In the update of {self._name!r}, arguments"
        if size == 0:
            return split(call, size, path)
        # Below the size of the metric's own tensors, states would take more room than inputs.
        room = max(SMALL_ROW_BYTES, _tensor_bytes(self._blank_states))
        if self._has_network:
            room = 0  # Each rank runs the network on its own tensors.
        with _own_random_numbers():
            if bytes_in(call) > size * room:
                rows = split(call, size, path)
                if size == 1:
                    changes = [self._states_of_lone_row(call, doubt)]
                else:
                    changes = self._states_of_rows(call, rows, doubt)
                return [(self._checksum, each) for each in changes]
            rows = split(moved(call, "cpu", copy=True), size, path)
            # So that bad input raises now, and not at the end of the pass.
            self._fed(self._for_one_update(call))
        return rows

    def compute(self, updates: Sequence[Sequence[Entry]]) -> Any:
        """The value, from the entries of all rows for each of the updates that a batch got."""
        grouped = [_grouped(entries) for entries in updates]
        if self._ignores_order():
            updates = grouped
        with _own_random_numbers():
            replayed = self._replayed(updates)
            if sum(map(_runs, updates)) > sum(map(_runs, grouped)):
                # Neighbours of other shapes make for tiny updates, in which TorchMetrics may take
                # logits for probabilities.
                gap = _gap(replayed.states, self._replayed(grouped).states, ordered=False)
                if gap > _ROUNDING * max(1, len(updates[0]) / 10_000):
                    raise InputError(
                        "invalid_argument",
                        f"{self._name!r} has rows of several shapes, and its value depends on "
                        f"which of them share an update. Pad all to one shape, or {_BATCHING}.",
                    )
            return moved(replayed.metric.compute(), "cpu")

    def _ignores_order(self) -> bool:
        states = self._blank_states
        return bool(states) and all(map(self._blank.is_sum_or_extreme, states))

    def _fed(self, call: Call) -> Copy:
        fed = Copy(self._blank.metric)
        fed.update(call)
        return fed

    def _for_one_update(self, call: Call) -> Call:
        """TorchMetrics sums an update in its inputs' dtype, and a dataset overflows 16 bits."""
        return widened(call) if self._has_float_state else call

    def _states_of_lone_row(self, row: Call, doubt: Callable[[str], None]) -> States:
        """Checks it beside the last lone row: only a batch of two shows that batching matters."""
        kept = moved(row, None, copy=True) if 2 * bytes_in(row) <= UPDATE_BYTES else None
        if self._lone_row and layout(self._lone_row) == layout(row):
            rows = [self._lone_row, row]
            changes = self._states_of_rows(joined(rows), rows, doubt)
        else:
            changes = self._states_of_rows(row, [row], doubt)
        # Only now, or a row that raised would fail the next one too.
        self._lone_row = kept
        return changes[-1]

    def _states_of_rows(
        self, call: Call, rows: list[Call], doubt: Callable[[str], None]
    ) -> list[States]:
        whole = Copy(self._blank.metric)
        attributes = whole.other_attributes()
        # One row alone would prove nothing about merging.
        repeats = 2 if len(rows) == 1 else 1
        for _ in range(repeats):
            whole.update(call)
        if changed := dict(whole.other_attributes().items() ^ attributes.items()):
            raise self._refusal(f"its update sets {min(changed)[1]!r}, which is no state")
        gained = whole.changes_since(self._blank_states)
        for key, state in gained.items():
            is_list = isinstance(state, list) and isinstance(self._blank_states[key], list)
            if not (is_list or self._blank.is_sum_or_extreme(key)):
                raise self._refusal(f"its state {key[1]!r} is no list, sum, minimum or maximum")
        if (fixed := _tensor_bytes(gained)) > max(SMALL_ROW_BYTES, bytes_in(rows[0])):
            raise self._refusal(f"its states would take {fixed:,} bytes for each row")

        changes = [self._fed(row).changes_since(self._blank_states) for row in rows]
        merged = Copy(self._blank.metric)
        merged.add(changes * repeats, self._blank_states)
        gap = _gap(whole.states, merged.states, terms=changes)
        steps = [2 * torch.finfo(t.dtype).eps for t in tensors_in(call) if t.is_floating_point()]
        rounding = max([_NETWORK_ROUNDING if self._has_network else _ROUNDING, *steps])
        finding = "the states of its rows do not add up to those of their batch"
        if gap > min(100 * rounding, _WORST):
            raise self._refusal(finding, f"If it applies, {_BATCHING}. Otherwise ")
        if gap > rounding:
            doubt(
                f"{self._name!r} may depend on how rows are batched: {finding}, by more than "
                f"rounding explains. If it applies, {_BATCHING}."
            )
        return changes

    def _refusal(self, cause: str, first_try: str = "Instead, ") -> InputError:
        reason, way_out = f"its rows have over {SMALL_ROW_BYTES >> 10} KiB", _COLLECT
        if self._has_network:
            reason = "it has a network"
            way_out = "run the network yourself, and give the outputs to a metric that has none"
        return InputError(
            "invalid_argument",
            f"{self._name!r} must be merged by its states, since {reason}, but {cause}. "
            f"{first_try}{way_out}.",
        )

    def _replayed(self, updates: Sequence[Sequence[Entry]]) -> Copy:
        replayed = Copy(self._blank.metric)
        for entries in updates:
            for kind, neighbours in groupby(entries, _kind_of):
                run: list[Any] = list(neighbours)
                if kind is not None:
                    for piece in _pieces(run):
                        call = moved(joined(piece), replayed.parts[0].device)
                        replayed.update(self._for_one_update(call))
                elif all(checksum == self._checksum for checksum, _ in run):
                    replayed.add([states for _, states in run], self._blank_states)
                else:
                    raise InputError(
                        "invalid_argument",
                        f"Some rows have the states of another metric than {self._name!r} is now. "
                        "Resume with the class and the settings that the snapshot was made with.",
                    )
        return replayed


def _tensor_bytes(states: States) -> int:
    return sum(state.nbytes for state in states.values() if isinstance(state, torch.Tensor))


@contextmanager
def _own_random_numbers() -> Iterator[None]:
    """A metric that samples must neither depend on this rank's generator nor advance it."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        yield


def _kind_of(entry: Entry) -> Hashable:
    return layout(entry) if isinstance(entry, dict) else None


def _runs(entries: Sequence[Entry]) -> int:
    return sum(1 for _ in groupby(entries, _kind_of))


def _grouped(entries: Sequence[Entry]) -> list[Entry]:
    groups: dict[Hashable, list[Entry]] = {}
    for entry in entries:
        groups.setdefault(_kind_of(entry), []).append(entry)
    return [entry for group in groups.values() for entry in group]


def _pieces(rows: list[Call]) -> Iterator[list[Call]]:
    """As few as UPDATE_BYTES allows, and equally long."""
    count = min(len(rows), 1 + bytes_in(rows) // UPDATE_BYTES)
    ends = [len(rows) * piece // count for piece in range(count + 1)]
    return (rows[start:end] for start, end in pairwise(ends))


def _gap(
    left: States, right: States, *, terms: Sequence[States] = (), ordered: bool = True
) -> float:
    """The largest difference in any state, relative to the largest number in it or its `terms`."""
    worst = 0.0
    for key in left:
        one, other = _numbers(left[key]), _numbers(right[key])
        if one.shape != other.shape:
            return math.inf
        if not ordered:
            one, other = one.sort().values, other.sort().values
        differ = ~same(one, other)
        if differ.any():
            sizes = _numbers([one, other, *(each.get(key) for each in terms)])
            gap = (one - other)[differ].abs().max() / sizes.nan_to_num(0, 0, 0).abs().max()
            worst = max(worst, math.inf if gap.isnan() else gap.item())
    return worst


def _numbers(state: Any) -> torch.Tensor:
    numbers = [leaf for leaf in leaves(state) if isinstance(leaf, torch.Tensor | int | float)]
    lines = [torch.as_tensor(each).cpu().flatten().double() for each in numbers]
    return torch.cat([torch.zeros(0, dtype=torch.float64), *lines])
