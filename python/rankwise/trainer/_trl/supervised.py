"""The values that TRL's SFT and DPO trainers log."""

import torch

from .._labels import usual_weight
from .adapter import Adapter, Batch, on_this_rank
from .readings import Reading, elements, quotient, weighted
from .trace import Collective, Entry, Function, Trace


class _Supervised(Adapter):
    def route(self, trace: Trace, collective: Collective) -> Function:
        # These two gather only to log, so training can do without. A subclass's gathers may feed
        # its loss.
        return on_this_rank(collective) if collective.by_trl else super().route(trace, collective)


class Sft(_Supervised):
    module = "trl.trainer.sft_trainer"

    def read(self, entry: Entry, batch: Batch) -> Reading | None:
        if entry.name not in ("entropy", "mean_token_accuracy"):
            return super().read(entry, batch)
        if "shift_labels" in batch:
            tokens = unshifted = (batch["shift_labels"] != -100).sum()
        else:
            labelled = batch["labels"] != -100
            tokens, unshifted = labelled[..., 1:].sum(), labelled.sum()
        if self.trainer.args.use_liger_kernel and entry.shared[-1].mine.item() == entry.value:
            return weighted(entry, tokens)  # Liger gives the batch's mean, and no count.
        # Behind the virtual tokens of prompt tuning, the first label is predicted too.
        return quotient(entry, tokens, unshifted)

    def loss_weight(self, batch: Batch) -> torch.Tensor | None:
        trainer = self.trainer
        authors = [it for it in type(trainer).__mro__ if "compute_loss" in vars(it)]
        authors += filter(None, [trainer.compute_loss_func])
        known = self.module, "transformers.", "rankwise."
        is_trls = all(getattr(it, "__module__", "").startswith(known) for it in authors)
        return usual_weight(trainer, batch) if is_trls else None


class Dpo(_Supervised):
    module = "trl.trainer.dpo_trainer"
    # A batch holds all chosen sequences, and then all rejected ones.
    rows_per_sample = 2

    def read(self, entry: Entry, batch: Batch) -> Reading | None:
        match entry.name:
            case "entropy":
                return quotient(entry, _tokens_by_side(batch).sum())
            case "logits/chosen" | "mean_token_accuracy":
                return quotient(entry, _tokens_by_side(batch)[0])
            case "logits/rejected":
                return quotient(entry, _tokens_by_side(batch)[1])
            case "rewards/chosen":
                return elements(entry, "mean", back=2)
            case "rewards/rejected" | "rewards/accuracies" | "rewards/margins":
                return elements(entry, "mean")
            case "logps/chosen" | "logps/rejected":
                return elements(entry, "mean")
        return super().read(entry, batch)

    def loss_weight(self, batch: Batch) -> torch.Tensor | int:
        if self.trainer.args.loss_type == ["sft"]:
            return _tokens_by_side(batch)[0]
        return self.samples_in(batch)


def _tokens_by_side(batch: Batch) -> torch.Tensor:
    mask: torch.Tensor = batch["completion_mask"]
    return mask[..., 1:].reshape(2, -1).sum(dim=1)
