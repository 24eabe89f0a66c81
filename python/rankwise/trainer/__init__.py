"""A mixin that makes the logs and evaluations of transformers' trainers, and of TRL's, exact."""

from . import _versions  # noqa: F401  It explains what would make the next import fail.
from ._trl import TrlLayer

__all__ = ["TrainerMixin"]


class TrainerMixin(TrlLayer):
    """Goes before the trainer among the bases: `class Exact(TrainerMixin, Trainer): ...`"""
