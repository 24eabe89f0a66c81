"""The values that TRL's KTOTrainer logs."""

from .adapter import Adapter, Batch
from .readings import Reading, quotient
from .trace import Collective, Entry, Function, Trace


class Kto(Adapter):
    module = "trl.trainer.kto_trainer"

    def route(self, trace: Trace, collective: Collective) -> Function:
        # In an epoch's last step, gather_for_metrics cuts the list of the ranks' numbers as if they
        # were samples, and TRL then skips a label that only the lost ranks have. The gather of the
        # KL baseline feeds the loss, so it stays as it is. Those after it only log.
        only_logs = collective.by_trl and trace.latest("kl") is not None
        if only_logs and collective.name == "gather_for_metrics" and not self.is_evaluating:
            gather: Function = self.trainer.accelerator.gather
            return gather
        return super().route(trace, collective)

    def read(self, entry: Entry, batch: Batch) -> Reading | None:
        chosen = batch["label"].bool()
        rows = chosen if entry.name.endswith("/chosen") else ~chosen
        tokens = batch["completion_mask"][:, 1:].sum(dim=1)
        match entry.name:
            case "kl":
                return Reading("mean", entry.value, weight=len(chosen))
            case "entropy":
                return quotient(entry, tokens.sum())
            case "logits/chosen" | "logits/rejected":
                return quotient(entry, tokens[rows].sum())
            case "rewards/chosen" | "rewards/rejected" | "logps/chosen" | "logps/rejected":
                return quotient(entry, rows.sum())
            case "rewards/margins":
                return None  # It follows from the two means, once those are known.
        return super().read(entry, batch)

    def settle(self, merged: dict[str, float], prefix: str = "") -> None:
        super().settle(merged, prefix)
        chosen, rejected = (merged.get(f"{prefix}rewards/{it}") for it in ("chosen", "rejected"))
        if chosen is not None and rejected is not None:
            merged.setdefault(f"{prefix}rewards/margins", chosen - rejected)
