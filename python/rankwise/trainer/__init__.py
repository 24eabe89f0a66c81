"""A mixin that makes the logs and evaluations of transformers' trainers, and of TRL's, exact."""

from . import _versions  # noqa: F401  It explains what would make the next import fail.
from ._trl import TrlLayer

__all__ = ["TrainerMixin"]


class TrainerMixin(TrlLayer):
    """Makes the logs and evaluations of a transformers or TRL trainer exact at any world size.

    Put it before the trainer among the bases: `class Exact(TrainerMixin, Trainer): ...`

    Record your own values in `self.rank_metrics`, a `Metrics` that the trainer merges into its logs
    and saves in its checkpoints. Do not sync it or keep a reference to it. The constructor takes
    the trainer's arguments, and two more.

    Args:
        rank_group: A `Group` of all the trainer's ranks, which `self.rank_group` then holds. The
            default is `Group.from_torch(timeout=args.ddp_timeout)`.
        id_column: The key of the samples' ids in each batch. Give it if the collate function sorts
            or drops samples.
    """
