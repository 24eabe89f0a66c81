"""Mends the training loss that Trainer logs for a model that ignores num_items_in_batch.

Trainer takes any model with **kwargs to divide by that count, which is of all ranks and of all
accumulated batches. So it multiplies the loss by the ranks, and sums it over the batches. A BERT
classifier returns its batch's mean regardless. What a step returns is only logged, so dividing it
leaves the gradients as they are.
"""

import math
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from typing import Any

import torch

_COUNT = "num_items_in_batch"
_INFLATED = (
    f"The training loss ignores {_COUNT}, although Trainer takes it to divide by that. So `loss` "
    "and `train_loss` may be too large by a factor of the ranks and the accumulation steps, as "
    f"the gradients are. Divide a summed loss by {_COUNT}. Or return a mean, without a "
    "compute_loss_func, and set trainer.model_accepts_loss_kwargs = False."
)


class TrainingLoss:
    def __init__(self, trainer: Any) -> None:
        self._trainer = trainer
        # Watching a compiled model would compile it anew, and could change what it computes.
        self._is_settled = trainer.args.torch_compile or any(
            hasattr(module, "_orig_mod") or getattr(module, "_compiled_call_impl", None)
            for module in trainer.model.modules()
        )
        # What compute_loss multiplies a batch's own mean by. None if there is nothing to mend.
        self._scale: int | None = None

    def of(self, step: Callable[[Any], Any], model: Any, count: Any) -> Any:
        """Runs the step, which takes the count, and returns the loss to log."""
        if not isinstance(count, torch.Tensor):
            return step(count)
        if self._is_settled or self._devices() * self._summed_batches() == 1:
            loss = step(count)
        else:
            loss = self._watch(step, model, count)
        return loss if self._scale is None else loss / (self._scale * self._summed_batches())

    def _watch(self, step: Callable[[Any], Any], model: Any, count: torch.Tensor) -> Any:
        trainer, uses = self._trainer, list[str]()
        watched = _watched_kind(uses)
        own_losses, scale = [], 1

        def hand_on(_: Any, args: Any, inputs: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
            nonlocal scale
            if not isinstance(inputs.get(_COUNT), torch.Tensor):
                return args, inputs
            scale = self._devices()  # Trainer's compute_loss passes it on, and then multiplies.
            # DataParallel has made a plain tensor of it.
            return args, inputs | {_COUNT: inputs[_COUNT].as_subclass(watched)}

        def note_loss(_: Any, __: Any, outputs: Any) -> None:
            first = outputs[0] if isinstance(outputs, tuple) else None
            loss = outputs.get("loss") if isinstance(outputs, Mapping) else first
            if isinstance(loss, torch.Tensor):
                own_losses.append(loss.detach().float().mean())

        with ExitStack() as hooks:
            hooks.enter_context(trainer.model.register_forward_pre_hook(hand_on, with_kwargs=True))
            hooks.enter_context(model.register_forward_hook(note_loss))
            loss = step(count.as_subclass(watched))

        value = float(loss)
        self._is_settled = bool(uses) or (math.isfinite(value) and value != 0)
        if uses or not self._is_settled:
            return loss
        divisor = trainer.current_gradient_accumulation_steps / self._summed_batches()
        expected = float(own_losses[0]) * scale / divisor if len(own_losses) == 1 else math.nan
        if math.isclose(value, expected, rel_tol=max(4 * torch.finfo(loss.dtype).eps, 1e-6)):
            self._scale = scale
        elif self._summed_batches() > 1 or scale > 1 or trainer.compute_loss_func:
            trainer._warn_once([_INFLATED])
        return loss

    def _devices(self) -> int:
        args = self._trainer.args
        return int(max(args.n_gpu, args.world_size)) if args.average_tokens_across_devices else 1

    def _summed_batches(self) -> int:
        is_divided = getattr(self._trainer, "loss_is_scaled_for_ga", None) is False
        return 1 if is_divided else int(self._trainer.current_gradient_accumulation_steps)


def _watched_kind(uses: list[str]) -> type[torch.Tensor]:
    """A tensor that computes as a plain one does, and notes when its value may have been read."""

    class Watched(torch.Tensor):
        @classmethod
        def __torch_function__(
            cls, func: Any, types: Any, args: Any = (), kwargs: Any = None
        ) -> Any:
            with torch._C.DisableTorchFunctionSubclass():
                result = func(*args, **(kwargs or {}))
            name = getattr(func, "__name__", "")
            is_query = name in ("__get__", "is_floating_point") and not torch.is_tensor(result)
            if not (is_query or (name in ("to", "as_subclass") and isinstance(result, cls))):
                uses.append(name)
            return result

    return Watched
