"""What the loss of a batch may be a mean over, going by its labels."""

from collections.abc import Mapping
from typing import Any

import torch
from transformers.models.auto.modeling_auto import MODEL_FOR_CAUSAL_LM_MAPPING_NAMES

IGNORED = -100
SAMPLES = "samples"
_LIBRARIES = "peft", "rankwise", "transformers", "trl"


def weights_of(trainer: Any, batch: Any, samples: int) -> dict[str, int]:
    """The batch's weight under each weighting that could be the right one. The usual is first."""
    labels = _labels_of(trainer, batch)
    counted = {}
    for key, values in labels.items():
        counted[key] = values != IGNORED
        if values.ndim > 1 and not values.is_floating_point():
            counted[f"shifted {key}"] = counted[key][..., 1:]
    shapes = {values.shape for values in labels.values()}
    for key, values in batch.items() if labels else ():
        if "mask" in key and isinstance(values, torch.Tensor) and values.shape in shapes:
            counted.setdefault(key, values)
    usual = usual_weight(trainer, batch)
    return {"usual": samples if usual is None else int(usual), SAMPLES: samples} | {
        name: int(values.count_nonzero()) for name, values in counted.items()
    }


def usual_weight(trainer: Any, batch: Any) -> torch.Tensor | None:
    """The labels that a model of its kind predicts. None stands for the samples."""
    key, labels = next(iter(_labels_of(trainer, batch).items()), ("", None))
    # A CTC loss is over samples, although its labels are padded with -100.
    is_ctc = hasattr(getattr(trainer.model, "config", None), "ctc_loss_reduction")
    if labels is None or labels.is_floating_point() or is_ctc:
        return None
    if key == "labels" and labels.ndim > 1 and _skips_first_label(trainer.model):
        labels = labels[..., 1:]
    return (labels != IGNORED).sum()


def has_own_loss(trainer: Any) -> bool:
    """Whether code of the user's has a say in it. The libraries never average over sequences."""
    methods = [type(trainer.model).forward, trainer.compute_loss_func]
    for base in type(trainer).__mro__:
        methods += [vars(base).get(name) for name in ("compute_loss", "prediction_step")]
    homes = {getattr(each, "__module__", None) or "" for each in methods if each is not None}
    return any(home.partition(".")[0] not in _LIBRARIES for home in homes)


def _labels_of(trainer: Any, batch: Any) -> dict[str, torch.Tensor]:
    keys = ["shift_labels", "labels", *trainer.label_names] if isinstance(batch, Mapping) else []
    return {key: batch[key] for key in keys if isinstance(batch.get(key), torch.Tensor)}


def _skips_first_label(model: Any) -> bool:
    if hasattr(model, "get_base_model"):
        tuning = model.active_peft_config
        # Prompt tuning puts tokens in front of the input. Prefix tuning puts them in the cache.
        if tuning.is_prompt_learning and tuning.peft_type not in ("PREFIX_TUNING", "CARTRIDGE"):
            return False
        model = model.get_base_model()
    if getattr(getattr(model, "config", None), "is_encoder_decoder", False):
        return False
    # Trainer goes by the loss type alone, and so counts GPT-2's first label.
    names = MODEL_FOR_CAUSAL_LM_MAPPING_NAMES.values()
    return getattr(model, "loss_type", None) in ("ForCausalLM", "ForConditionalGeneration") or any(
        kind.__name__ in names for kind in type(model).__mro__
    )
