"""Puts metrics and predictions from many ranks back together.

Exactly once, in order, bit for bit the same at any world size, and with no silent hang. The mixin
for transformers and TRL is in `rankwise.trainer`.
"""

from . import _entry_points
from ._core import Confusion, Plan, Recorder
from ._core import version as __version__
from ._data.meshes import shard_of
from ._data.padding import Padded, pad, stack, unpad
from ._errors import AgreedError, Error, GuessWarning, InputError, TransportError
from ._groups.group import Gathered, Group, Transport
from ._groups.simulate import simulate
from ._recording.evaluation import Batch, Evaluation
from ._recording.metrics import Metrics, PendingReport
from ._recording.report import Report
from ._recording.results import Chunk, Coverage, EvaluationResult
from ._training import (
    EarlyStopping,
    Lockstep,
    Moments,
    StepCheck,
    count_tokens,
    moments_by_key,
    whiten,
)

__all__ = [
    "AgreedError",
    "Batch",
    "Chunk",
    "Confusion",
    "Coverage",
    "EarlyStopping",
    "Error",
    "Evaluation",
    "EvaluationResult",
    "Gathered",
    "Group",
    "GuessWarning",
    "InputError",
    "Lockstep",
    "Metrics",
    "Moments",
    "Padded",
    "PendingReport",
    "Plan",
    "Recorder",
    "Report",
    "StepCheck",
    "Transport",
    "TransportError",
    "__version__",
    "count_tokens",
    "moments_by_key",
    "pad",
    "shard_of",
    "simulate",
    "stack",
    "unpad",
    "whiten",
]

_entry_points.install(globals(), __all__)
