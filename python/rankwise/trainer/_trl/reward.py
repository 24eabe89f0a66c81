"""The values that TRL's RewardTrainer logs. All come from the rewards, which it gathers whole."""

from .adapter import Adapter, Batch
from .readings import Reading, confirm, elements
from .trace import Entry


class Reward(Adapter):
    module = "trl.trainer.reward_trainer"
    # A batch holds all chosen sequences, and then all rejected ones.
    rows_per_sample = 2

    def read(self, entry: Entry, batch: Batch) -> Reading | None:
        match entry.name:
            case "min_reward" | "mean_reward" | "max_reward":
                return elements(entry, entry.name.removesuffix("_reward"))
            case "accuracy" | "margin":
                rewards = next(mine for mine, _ in reversed(entry.shared) if mine.ndim > 0)
                chosen, rejected = rewards.reshape(2, self.samples_in(batch))
                values = chosen > rejected if entry.name == "accuracy" else chosen - rejected
                mine, everyone = entry.shared[-1]
                confirm(mine.item(), "mean", values)
                confirm(entry.value, "mean", everyone)
                return Reading("mean", values)
        return super().read(entry, batch)
