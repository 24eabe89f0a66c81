"""What TRL's GRPO and RLOO trainers share: they generate completions and score them."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, ClassVar, NamedTuple

import torch

from .._hooks import swapped
from .adapter import Adapter, Batch
from .readings import Reading, Unrecognised, confirm, elements
from .trace import Entry, Function, Trace

GENERATE, SCORE = "_generate_and_score_completions", "_calculate_rewards"
LOGPS = "_get_per_token_logps_and_entropies"


class RealRows(NamedTuple):
    """How many completions of a step are not filler. They come first, in the order of the ranks."""

    here: int
    everywhere: int
    # The size of each rank's batch.
    with_filler: int

    def confirm_rows(self, rows: int) -> None:
        """A subclass may generate for other rows than it was given."""
        if rows != self.with_filler:
            raise Unrecognised


class Online(Adapter):
    hooks: ClassVar[tuple[str, ...]] = GENERATE, SCORE, LOGPS
    watched: ClassVar[tuple[str, ...]] = SCORE, LOGPS
    left_to_trl = "num_tokens", "step_time"
    nan_in_trls_means = "skip"

    def __init__(self, trainer: Any) -> None:
        super().__init__(trainer)
        # Both are for an evaluation's current step.
        self.real_rows: RealRows | None = None
        self.loss_trace: Trace | None = None

    def samples_in(self, batch: Batch) -> int:
        return len(batch["completion_ids"])

    def loss_weight(self, batch: Batch) -> torch.Tensor | int | None:
        """Known once the loss has run, and only if that was TRL's. Liger's logs no entropy."""
        trace = self.loss_trace
        is_trls = trace and trace.ran_trls_code and trace.latest("entropy")
        return self.divisor_of_loss(batch) if is_trls else None

    def divisor_of_loss(self, batch: Batch) -> torch.Tensor | int | None:
        return self.samples_in(batch)

    def loss_mask(self, batch: Batch) -> torch.Tensor:
        mask: torch.Tensor = batch["completion_mask"] * batch.get("tool_mask", 1)
        return mask.bool()

    def total_reward(self, rewards: torch.Tensor) -> torch.Tensor:
        """From a column for each function. NaN where no function gave a reward."""
        total: torch.Tensor = (rewards * self.trainer.reward_weights.to(rewards.device)).nansum(1)
        return total.masked_fill(rewards.isnan().all(dim=1), torch.nan)

    def take_logged_metrics(self) -> dict[str, list[float]]:
        """What reward functions gave to log_metric. TRL 1.10 hangs on names that differ by rank."""
        pending = self.trainer._pending_metrics
        return {name: [float(value) for value in pending.pop(name)] for name in list(pending)}

    @contextmanager
    def generating(self) -> Iterator[None]:
        # On the instance, so that a subclass's own methods run inside ours.
        trainer = self.trainer
        generate = partial(self._generate, getattr(trainer, GENERATE))
        score = partial(self._score, getattr(trainer, SCORE))
        with swapped(trainer, **{GENERATE: generate, SCORE: score}):
            yield

    @contextmanager
    def computing_loss(self, inputs: Batch) -> Iterator[Trace]:
        with super().computing_loss(inputs) as trace:
            # In training it would keep the step's tensors alive.
            self.loss_trace = trace if self.is_evaluating else None
            yield trace

    def _generate(self, generate: Function, samples: list[Any]) -> Any:
        trace = Trace(self.trainer, self.module)
        with trace.watching(self.watched):
            batch = generate(samples)
        group, rows = self.trainer.rank_group, len(samples)
        real = self.real_rows or RealRows(rows, rows * group.size, rows)
        # TRL's numbers are of all ranks already, and only the first never has filler alone.
        if group.rank == 0:
            self.record_plain(trace)
        self.record_true(trace, partial(self.read_generated, batch=batch, real=real))
        return batch

    def _score(self, score: Function, *args: Any, **kwargs: Any) -> Any:
        trainer = self.trainer
        rewards = score(*args, **kwargs)
        for name, values in self.take_logged_metrics().items():
            trainer.rank_metrics.mean(name, values, nan="skip")
        # TRL gathers each column of log_extra, so every rank needs them all, and a cell a row.
        columns, rows = trainer._pending_extra_logs, len(rewards) // trainer.rank_group.size
        for name in set(trainer.rank_group.gather(list(columns)).rows):
            columns[name] += [None] * (rows - len(columns[name]))
        return rewards

    def read_generated(self, entry: Entry, batch: Batch, real: RealRows) -> Reading | None:
        """As read, for a value that generation logs. Here the batch still has its filler."""
        if entry.name.startswith("completions/"):
            return _of_lengths(entry, real)
        rewards = entry.returned[SCORE][-1]
        real.confirm_rows(len(rewards) // self.trainer.rank_group.size)
        if entry.name == "frac_reward_zero_std":
            return _without_spread(entry, len(rewards), real)
        verb, values = self._rewards_behind(entry.name, rewards)
        confirm(entry.value, verb, values)
        mine = values.reshape(self.trainer.rank_group.size, -1)[self.trainer.rank_group.rank]
        return Reading(verb, mine[: real.here], nan="skip")

    def _rewards_behind(self, name: str, rewards: torch.Tensor) -> tuple[str, torch.Tensor]:
        if name in ("reward", "reward_std"):
            return "mean" if name == "reward" else "std", self.total_reward(rewards)
        for column, function in enumerate(self.trainer.reward_func_names):
            if name in (f"rewards/{function}/mean", f"rewards/{function}/std"):
                return name.rpartition("/")[2], rewards[:, column]
        raise Unrecognised


def _of_lengths(entry: Entry, rows: RealRows) -> Reading:
    rows.confirm_rows(len(entry.shared[-1].mine))
    real = rows.here
    verb, _, quantity = entry.name.removeprefix("completions/").partition("_")
    match verb, quantity:
        case "clipped", "ratio":
            return elements(entry, "mean", rows=real)
        case "mean" | "min" | "max", "length":
            return elements(entry, verb, rows=real)
        case "mean" | "min" | "max", "terminated_length":
            lengths, truncated = entry.shared[-2:]
            confirm(entry.value, verb, lengths.everyone[~truncated.everyone])
            return Reading(verb, lengths.mine[:real], mask=~truncated.mine[:real])
    raise Unrecognised


def _without_spread(entry: Entry, rows: int, real: RealRows) -> Reading:
    """TRL's fraction is of all rows. Filler has no reward, so it is flagged only if all are."""
    flagged = round(entry.value * rows)
    confirm(entry.value, "mean", torch.tensor([flagged / rows]))
    return Reading("mean", min(flagged / real.everywhere, 1.0), weight=real.here)
