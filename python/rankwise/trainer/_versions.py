"""Checks that the installed transformers has all that the mixin overrides."""

from importlib import import_module
from inspect import unwrap
from types import FunctionType

_OLDEST = 4, 57
_TESTED = "transformers>=4.57,<5.28"
# An override of a method that has been renamed would never be called, and nothing would say so.
HOOKS = (
    "_get_num_items_in_batch",
    "_inner_training_loop",
    "_load_callback_state",
    "_maybe_log_save_evaluate",
    "_save_checkpoint",
    "_set_signature_columns_if_needed",
    "get_tp_size",
)
# Its training loop sets these, and the mixin reads them.
ATTRIBUTES = (
    "_globalstep_last_logged",
    "_signature_columns",
    "_total_loss_scalar",
    "current_gradient_accumulation_steps",
)


def check() -> None:
    try:
        transformers = import_module("transformers")
        import_module("accelerate")
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f"rankwise.trainer needs {error.name}. Run: pip install 'rankwise[trainer]'",
            name=error.name,
        ) from error
    version = transformers.__version__
    if tuple(map(int, version.split(".")[:2])) < _OLDEST:
        problem = "is too old for TrainerMixin"
    elif missing := _missing_from(transformers.Trainer):
        problem = f"has no Trainer.{', Trainer.'.join(missing)}, which TrainerMixin needs"
    else:
        return
    raise ImportError(f"transformers {version} {problem}. Run: pip install '{_TESTED}'")


def _missing_from(trainer: type) -> list[str]:
    methods = [unwrap(it) for it in vars(trainer).values() if isinstance(it, FunctionType)]
    used = {name for method in methods for name in method.__code__.co_names}
    absent = [name for name in HOOKS if not hasattr(trainer, name)]
    return absent + [name for name in ATTRIBUTES if name not in used]


check()
