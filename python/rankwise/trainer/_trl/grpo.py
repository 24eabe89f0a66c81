"""The values that only TRL's GRPOTrainer logs."""

import math
from typing import Any

import torch

from .adapter import Batch
from .online import LOGPS, Online, RealRows
from .readings import Reading, Unrecognised, confirm, elements, mean_of, reduced, weighted
from .trace import Entry

_TOOL_LOOP = "_tool_call_loop"
_LOSSES_OVER_TOKENS = "bnpo", "cispo", "dapo", "vespo"
_LOSSES_OVER_ROWS = "dr_grpo", "grpo", "luspo", "sapo"


class Grpo(Online):
    module = "trl.trainer.grpo_trainer"
    hooks = (*Online.hooks, _TOOL_LOOP)
    watched = (*Online.watched, _TOOL_LOOP)

    def divisor_of_loss(self, batch: Batch) -> torch.Tensor | int | None:
        if self.trainer.loss_type in _LOSSES_OVER_TOKENS:
            return self.loss_mask(batch).sum()
        return self.samples_in(batch) if self.trainer.loss_type in _LOSSES_OVER_ROWS else None

    def read(self, entry: Entry, batch: Batch) -> Reading | None:
        rows, tokens = self.samples_in(batch), self.loss_mask(batch).sum()
        ratios = rows if self.trainer.importance_sampling_level == "sequence" else tokens
        match entry.name:
            case "entropy" | "kl":
                return reduced(entry, tokens)
            case "clip_ratio/low_mean" | "clip_ratio/high_mean" | "clip_ratio/region_mean":
                return reduced(entry, ratios)
            case "cispo_clip_ratio":
                return reduced(entry, ratios)
            case "vespo/phi_seq_mean":
                return reduced(entry, rows)
            # A row whose tokens are all masked has NaN.
            case "clip_ratio/low_min":
                return elements(entry, "min", nan="skip")
            case "clip_ratio/high_max":
                return elements(entry, "max", nan="skip")
            case "policy_loss" if self.is_evaluating:
                if (weight := self.trainer._given_loss_weight(batch, rows)) is None:
                    raise Unrecognised
                return weighted(entry, weight)
            # As `loss` in training, they belong to the step and not to its samples.
            case "policy_loss" | "entropy_coef":
                return Reading("mean", entry.value)
        if entry.name.startswith("sampling/"):
            return self._sampling(entry, batch, rows)
        return super().read(entry, batch)

    def read_generated(self, entry: Entry, batch: Batch, real: RealRows) -> Reading | None:
        if not entry.name.startswith(("sampling/", "tools/")):
            return super().read_generated(entry, batch, real)
        real.confirm_rows(self.samples_in(batch))
        if entry.name.startswith("sampling/"):  # Later versions log these in the loss.
            return self._sampling(entry, batch, real.here)
        return self._tools(entry, real.with_filler, real.here)

    def _tools(self, entry: Entry, rows: int, real: int) -> Reading | None:
        def of_real_rows(total: torch.Tensor, start: str) -> int:
            if real == rows:
                return int(total)
            # TRL has no count for each row, but the completions have each call's answer.
            completions = entry.returned[_TOOL_LOOP][-1][1]
            counts = [_tool_answers(messages, start) for messages in completions]
            if sum(counts) != total:
                raise Unrecognised
            return sum(counts[:real])

        match entry.name:
            case "tools/call_frequency":
                calls = entry.shared[-1]
                confirm(entry.value, "mean", calls.everyone / rows)
                return mean_of(of_real_rows(calls.mine, ""), real)
            case "tools/failure_frequency":
                calls, failures = entry.shared[-2:]
                confirm(entry.value, "mean", failures.everyone.sum() / calls.everyone.sum())
                failed = of_real_rows(failures.mine, "{'error': ")
                return mean_of(failed, of_real_rows(calls.mine, ""))
        raise Unrecognised

    def _sampling(self, entry: Entry, batch: Batch, real: int) -> Reading:
        """How the log-probabilities of vLLM, which sampled the tokens, differ from the model's."""
        old = batch.get("old_per_token_logps")
        old = entry.returned[LOGPS][-1][0] if old is None else old
        difference, mask = old - batch["sampling_per_token_logps"], self.loss_mask(batch)
        quantity, _, verb = entry.name.removeprefix("sampling/").partition("/")
        if quantity == "sampling_logp_difference":
            values = difference.abs()
        else:
            ratios, mask = self._sampling_ratios(difference, mask)
            values = ratios[quantity]
        if verb:
            confirm(entry.value, verb, entry.shared[-1].everyone)
            confirm(entry.shared[-1].mine.item(), verb, values[mask])
        else:
            modified, count = entry.shared[-2:]
            confirm(entry.value, "mean", modified.everyone.sum() / count.everyone.sum())
            confirm((modified.mine / count.mine).item(), "mean", values[mask])
        return Reading(verb or "mean", values[:real], mask=mask[:real], nan="skip")

    def _sampling_ratios(
        self, difference: torch.Tensor, mask: torch.Tensor
    ) -> tuple[dict[str, torch.Tensor], torch.Tensor]:
        trainer = self.trainer
        level, _, correction = trainer.vllm_importance_sampling_mode.partition("_")
        logarithms = (difference * mask).nan_to_num(nan=0.0)
        if level == "sequence":
            logarithms = logarithms.sum(dim=1, keepdim=True)
            mask = torch.ones_like(logarithms, dtype=torch.bool)
        low = trainer.vllm_importance_sampling_clip_min
        high = trainer.vllm_importance_sampling_clip_max
        raw = logarithms.exp()
        clamped = raw.clamp(-math.inf if low is None else low, math.inf if high is None else high)
        modified = clamped != raw
        used = raw.masked_fill(modified, 0) if correction == "mask" else clamped
        return {
            "raw_importance_sampling_ratio": raw,
            "importance_sampling_ratio": used,
            "frac_modified_importance_sampling_ratio": modified,
        }, mask


def _tool_answers(messages: list[dict[str, Any]], start: str) -> int:
    return sum(it.get("role") == "tool" and str(it["content"]).startswith(start) for it in messages)
