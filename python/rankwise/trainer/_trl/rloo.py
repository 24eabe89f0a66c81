"""The values that only TRL's RLOOTrainer logs."""

from .adapter import Batch
from .online import LOGPS, Online, RealRows
from .readings import Reading, confirm, elements, reduced
from .trace import Entry


class Rloo(Online):
    module = "trl.trainer.rloo_trainer"

    def read(self, entry: Entry, batch: Batch) -> Reading | None:
        match entry.name:
            case "entropy":
                return reduced(entry, self.loss_mask(batch).sum())
            case "clip_ratio/low_mean" | "clip_ratio/high_mean" | "clip_ratio/region_mean":
                return elements(entry, "mean")
            case "clip_ratio/low_min":
                return elements(entry, "min")
            case "clip_ratio/high_max":
                return elements(entry, "max")
        return super().read(entry, batch)

    def read_generated(self, entry: Entry, batch: Batch, real: RealRows) -> Reading | None:
        if entry.name != "kl":
            return super().read_generated(entry, batch, real)
        real.confirm_rows(self.samples_in(batch))
        mask = self.loss_mask(batch)
        (policy, *_), (reference, *_) = entry.returned[LOGPS][-2:]
        kl = policy - reference
        if with_filler := reduced(entry, mask.sum()):
            confirm(with_filler.values, "mean", kl[mask])
        return Reading("mean", kl[: real.here], mask=mask[: real.here])
