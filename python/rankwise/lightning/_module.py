"""The mixin."""

from numbers import Real
from typing import TYPE_CHECKING, Any

import torch

from .._recording.evaluation import Batch
from .._recording.metrics import Metrics
from .._recording.results import EvaluationResult
from .._types import Ids
from ._callback import attach, callback_of
from ._derived import derivations_of
from ._internals import check_internals, package_of
from ._stage import Stage, no_rows, unread_metrics

if TYPE_CHECKING:
    _Module = Any
else:
    _Module = object


class ModuleMixin(_Module):  # type: ignore[misc]  # It goes in front of any LightningModule.
    """Makes `self.log` and `predict` of a LightningModule correct at any world size.

    Put it first among the bases: `class Model(ModuleMixin, LightningModule): ...`

    It overrides no hook, so your own hooks need no `super()` call. It stores nothing on the module
    except the functions of derived values.
    """

    __jit_unused_properties__: list[str]

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if (package := package_of(cls)) is None:
            return
        ahead = cls.__mro__[: cls.__mro__.index(ModuleMixin)]
        if any(base.__module__ == f"{package}.core.module" for base in ahead):
            raise TypeError(
                f"{cls.__name__} has ModuleMixin behind LightningModule, where it would do "
                "nothing. Put it first among the bases."
            )
        check_internals(package)
        # TorchScript would compile them.
        unused = [*cls.__jit_unused_properties__, "rank_metrics", "rank_results"]
        cls.__jit_unused_properties__ = list(dict.fromkeys(unused))

    @property
    def rank_metrics(self) -> Metrics:
        """A `Metrics` whose results are logged. Do not sync it, or keep it past the hook.

        It reports on each step in training, and on the whole epoch in validation and test.
        """
        stage = self._rank_stage()
        return stage.metrics() if stage else unread_metrics(derivations_of(self))

    @torch.compiler.disable  # type: ignore[untyped-decorator]
    def rank_rows(self, ids: Ids | None = None) -> Batch:
        """The `Batch` of this validation, test or prediction step, for the verbs and `collect`.

        The rows' ids are the sampler's indices. For an IterableDataset, pass your own `ids`.
        """
        if (stage := self._rank_stage()) is None:
            raise no_rows()
        return stage.rows(ids)

    @property
    def rank_results(self) -> list[EvaluationResult]:
        """The result of each loader's last pass. It is available from the end of that epoch on."""
        callback = callback_of(self._trainer)
        return callback.results if callback else []

    @property
    def trainer(self) -> Any:
        """Lightning's `trainer`. Setting it adds rankwise's callback to the trainer."""
        return super().trainer

    @trainer.setter
    def trainer(self, trainer: Any) -> None:
        super(ModuleMixin, type(self)).trainer.fset(self, trainer)
        if package := package_of(type(self)):
            attach(trainer, package, ModuleMixin)

    @torch.compiler.disable  # type: ignore[untyped-decorator]
    def log(self, name: str, value: Any, *args: Any, **kwargs: Any) -> None:
        """Lightning's `log`, with the same arguments. The value is merged over all ranks."""
        is_ours = not kwargs.get("rank_zero_only") and kwargs.get("sync_dist_group") is None
        if isinstance(value, Real) and is_ours and self._rank_stage():
            # Lightning would round it to float32.
            value = torch.tensor(float(value), dtype=torch.float64, device="cpu")
        super().log(name, value, *args, **kwargs)

    def all_gather(self, data: Any, group: Any = None, sync_grads: bool = False) -> Any:
        """Lightning's `all_gather`, which also accepts unequal shapes in validation and test.

        It then pads them with repeated rows, and warns. Prefer `collect` on `rank_rows()`.
        """
        callback = callback_of(self._trainer)
        if callback and callback.may_be_uneven:
            data = callback.even_lists(self._trainer.strategy, data, group)
        return super().all_gather(data, group, sync_grads)

    def _rank_stage(self) -> Stage | None:
        callback = callback_of(self._trainer)
        return callback.stage if callback else None
