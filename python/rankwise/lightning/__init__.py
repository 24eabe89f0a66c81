"""A mixin that makes the logs and the predictions of a LightningModule true on any number of ranks.

It imports neither `lightning` nor `pytorch_lightning`, and builds on the one that the module uses.
"""

from ._module import ModuleMixin

__all__ = ["ModuleMixin"]
