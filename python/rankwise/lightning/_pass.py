"""What validation, test and prediction share: loaders that give ids, and the rows of each step."""

import inspect
from collections.abc import Callable
from typing import Any

from torch.utils.data import default_collate

from .._data.rows import collated_lists
from .._errors import InputError
from .._groups.group import Group
from .._recording.evaluation import Batch, Evaluation
from .._recording.results import EvaluationResult
from .._types import Ids
from ._feeds import Draw, Feed
from ._internals import replaced, stock_method
from ._ranks import Ranks
from ._shares import Shares
from ._stage import Stage, no_rows

MOVED = "collate function sorts, reorders, replaces or drops samples"
GIVE_IDS = "Put each sample's index in its batch, and pass them to self.rank_rows(ids)."


class Reading:
    """This rank's way through one loader."""

    def __init__(self, feed: Feed, ranks: Ranks) -> None:
        self.feed = feed
        self.draws: list[Draw] = []
        # Replicas, and samplers whose filler is unknown, repeat rows anywhere.
        self.evaluation = Evaluation(ranks.group, allow_repeats=True)
        self.evaluation._derived = ranks.derived
        self.relies_on_sampler = False


class Pass(Stage):
    """Ranks may have any numbers of batches, so it communicates only at its end."""

    def __init__(self, trainer: Any, loop: Any, ranks: Ranks, *, step: str, cuts: bool) -> None:
        super().__init__(trainer, loop, ranks)
        self.results: list[EvaluationResult] | None = None
        self.readings: list[Reading] = []
        self.shares: list[Shares] = []
        self.loader_index = 0
        self._step_name = step
        self._cuts = cuts
        self._batch: Any = None
        self._rows: Batch | None = None

    @property
    def draw(self) -> Draw:
        """Of the batch that is under way."""
        return self.readings[self.loader_index].draws[-1]

    def run(self, stock_run: Callable[[], Any]) -> Any:
        with replaced(self.loop, reset=self._reset):
            outputs = super().run(stock_run)
        if self.results is None and self.loop._combined_loader is not None:
            # Lightning calls no hook on a rank whose loaders are empty, and the others wait for it.
            self.open()
            return self.sit_out(outputs)
        return outputs

    def open(self) -> bool:
        """Returns whether each step takes the next batch of one loader."""
        combined = self.loop._combined_loader
        step = getattr(self.trainer.lightning_module, self._step_name)
        fetches_itself = "dataloader_iter" in inspect.signature(step).parameters
        is_watched = combined._mode == "sequential" and not fetches_itself
        world_size = self.ranks.group.size
        self.readings = [
            Reading(Feed(loader, world_size, is_watched=is_watched, cuts=self._cuts), self.ranks)
            for loader in combined.flattened
        ]
        return is_watched

    def sit_out(self, outputs: Any) -> Any:
        self.finish()
        return outputs

    def start_batch(self, batch: Any, loader_index: int) -> None:
        self.is_in_batch = True
        self.loader_index = loader_index
        self._batch = batch
        reading = self.readings[loader_index]
        reading.draws.append(reading.feed.draw(len(reading.draws)))

    def end_batch(self, hook: str) -> None:
        self.around_module_hook(hook, after=self.leave_batch)

    def leave_batch(self) -> None:
        self.is_in_batch = False
        self._batch = self._rows = None

    def end_epoch(self, hook: str) -> None:
        # A step that fetches for itself ends by raising StopIteration.
        if self.is_in_batch:
            self.leave_batch()
        self.finish()

    def finish(self) -> None:
        """Collective."""
        self.shares = [Shares(each.feed, each.draws, self.ranks) for each in self.readings]
        results = []
        for reading, shares in zip(self.readings, self.shares, strict=True):
            if shares.is_replica:
                reading.evaluation.discard()
            if reading.relies_on_sampler and shares.moves_samples:
                reading.evaluation._core.doubt(
                    f"The loader's {MOVED}, so rows may have the ids of others. {GIVE_IDS}"
                )
            results.append(reading.evaluation.finish(label=self._step_name))
        self.results = results

    def rows(self, ids: Ids | None) -> Batch:
        if not self.is_in_batch:
            raise no_rows()
        if self._rows is None:
            self._rows = self._new_rows(ids)
        elif ids is not None and self._rows._ids is not ids:
            raise InputError(
                "invalid_argument",
                "This step has its rows already. Give ids only to its first self.rank_rows().",
            )
        return self._rows

    def _new_rows(self, ids: Ids | None) -> Batch:
        reading = self.readings[self.loader_index]
        if ids is None:
            if (ids := self.draw.ids) is None:
                raise InputError(
                    "invalid_argument",
                    f"Which samples are in this batch is unknown, as with a stream. {GIVE_IDS}",
                )
            reading.relies_on_sampler = True
        rows = (Evaluation(Group.solo()) if self.draw.is_filler else reading.evaluation).batch(ids)
        rows._filler = self.draw.is_filler
        if getattr(reading.feed.loader, "collate_fn", None) is default_collate:
            rows._collated_lists = collated_lists(self._batch)
        return rows

    def _reset(self) -> None:
        """The loop makes its iterator here. All else goes on seeing the user's loaders."""
        combined = self.loop._combined_loader
        loaders = combined.flattened
        if self.open():
            combined.flattened = [reading.feed for reading in self.readings]
        try:
            stock_method(self.loop, "reset")()
        finally:
            combined.flattened = loaders
