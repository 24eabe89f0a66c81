"""A trainer with the mixin. Release 0.1 wrote trainer_state.json with: tiny_trainer.py FOLDER"""

import shutil
import sys
import tempfile
from pathlib import Path

import torch
from transformers import Trainer, TrainingArguments

from rankwise.trainer import TrainerMixin


class Echo(torch.nn.Module):
    """The loss of a sample is its label."""

    def __init__(self):
        super().__init__()
        self.unused = torch.nn.Parameter(torch.zeros(()))

    def forward(self, input_ids, attention_mask, labels):
        return {"loss": labels.double().mean() + 0 * self.unused, "logits": input_ids}


class ExactTrainer(TrainerMixin, Trainer):
    def compute_loss(self, model, inputs, *args, **kwargs):
        self.rank_metrics.total("samples", len(inputs["labels"]))
        self.rank_metrics.mean("length", inputs["attention_mask"].sum(dim=1))
        return super().compute_loss(model, inputs, *args, **kwargs)


def samples(length):
    mask = torch.arange(8) < length
    return [{"input_ids": mask * i, "attention_mask": mask, "labels": i} for i in range(7)]


def trainer(folder, length, steps, kind=ExactTrainer):
    """It saves after step 2, in the middle of the window that it logs after step 3."""
    arguments = TrainingArguments(
        str(folder),
        max_steps=steps,
        save_steps=2,
        logging_steps=3,
        per_device_train_batch_size=2,
        per_device_eval_batch_size=2,
        use_cpu=True,
        report_to=[],
        disable_tqdm=True,
    )
    return kind(Echo(), arguments, train_dataset=samples(length))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        trainer(scratch, length=7, steps=2).train()
        shutil.copy(Path(scratch, "checkpoint-2/trainer_state.json"), sys.argv[1])
