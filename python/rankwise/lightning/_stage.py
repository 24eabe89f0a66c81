"""What the mixin does during one run of one of Lightning's loops."""

from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

from .._errors import InputError
from .._groups.group import Group
from .._recording.derived import Derivations
from .._recording.evaluation import Batch
from .._recording.metrics import Metrics
from .._types import Ids
from ._derived import ModuleMetrics
from ._internals import replaced
from ._ranks import Ranks


class Stage:
    """The callback passes Lightning's hooks on to it, ahead of all other callbacks."""

    def __init__(self, trainer: Any, loop: Any, ranks: Ranks) -> None:
        self.trainer = trainer
        self.loop = loop
        self.ranks = ranks
        self.is_in_batch = False
        self._awaited_hook = ExitStack()

    def run(self, stock_run: Callable[[], Any]) -> Any:
        with self._awaited_hook:
            return stock_run()

    def metrics(self) -> Metrics:
        return unread_metrics(self.ranks.derived)

    def rows(self, ids: Ids | None) -> Batch:
        raise no_rows()

    def around_module_hook(
        self, name: str, *, before: Callable[[], object] = lambda: None, after: Callable[[], object]
    ) -> None:
        """For the module's next call of a hook, which comes after those of the callbacks.

        An override in the mixin would not do, since modules seldom call super() in their hooks.
        """
        module = self.trainer.lightning_module

        def once(*args: Any, **kwargs: Any) -> None:
            self._awaited_hook.close()
            before()
            getattr(module, name)(*args, **kwargs)
            after()

        self._awaited_hook.enter_context(replaced(module, **{name: once}))


def unread_metrics(derived: Derivations) -> Metrics:
    return ModuleMetrics(Group.solo(), derived)


def no_rows() -> InputError:
    return InputError(
        "invalid_argument",
        "There are rows only while a Trainer runs a step of validation, test or prediction. In "
        "training, use the verbs of self.rank_metrics.",
    )
