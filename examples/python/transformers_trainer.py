"""transformers' Trainer, with an eval_loss and an accuracy that count each token once.

    torchrun --standalone --nproc-per-node 3 examples/python/transformers_trainer.py out/

A tiny GPT-2 learns to count, and is saved in the folder. The script downloads nothing.
"""

import argparse
from typing import Any

import torch
from torch.nn.utils.rnn import pad_sequence
from transformers import EvalPrediction, GPT2Config, GPT2LMHeadModel, Trainer, TrainingArguments

from rankwise.trainer import TrainerMixin

DIGITS = 10


class ExactTrainer(TrainerMixin, Trainer):  # type: ignore[misc]
    def compute_loss(self, model: Any, inputs: Any, *args: Any, **kwargs: Any) -> Any:
        self.rank_metrics.mean("length", inputs["attention_mask"].sum(dim=1))
        return super().compute_loss(model, inputs, *args, **kwargs)


def sequences(count: int, longest: int) -> list[dict[str, torch.Tensor]]:
    """Runs of digits, such as 8 9 0 1. Their lengths differ, so a mean of batch means is wrong."""
    return [{"input_ids": (n + torch.arange(2 + n % (longest - 1))) % DIGITS} for n in range(count)]


def collate(samples: list[dict[str, torch.Tensor]]) -> dict[str, torch.Tensor]:
    tokens = [sample["input_ids"] for sample in samples]
    labels = pad_sequence(tokens, batch_first=True, padding_value=-100)
    return {"input_ids": labels.clamp(min=0), "attention_mask": labels != -100, "labels": labels}


def accuracy(evaluation: EvalPrediction) -> dict[str, float]:
    # The arrays have one row for each sample, in the dataset's order.
    guesses, labels = evaluation.predictions[:, :-1], evaluation.label_ids[:, 1:]
    return {"accuracy": (guesses == labels)[labels != -100].mean()}


def main() -> None:
    parser = argparse.ArgumentParser(description="Trainer with rankwise's mixin.")
    parser.add_argument("folder", help="for the trained model")
    arguments = TrainingArguments(
        parser.parse_args().folder,
        per_device_train_batch_size=4,
        per_device_eval_batch_size=2,
        num_train_epochs=2,
        learning_rate=0.02,
        logging_strategy="epoch",
        save_strategy="no",
        report_to=[],
        disable_tqdm=True,
        use_cpu=True,
        ddp_find_unused_parameters=False,
    )
    torch.manual_seed(0)
    sizes = {"vocab_size": DIGITS, "n_positions": 16, "n_embd": 16, "n_layer": 1, "n_head": 2}
    model = GPT2LMHeadModel(GPT2Config(**sizes, bos_token_id=None, eos_token_id=None))
    trainer = ExactTrainer(
        model,
        arguments,
        data_collator=collate,
        train_dataset=sequences(48, longest=8),
        eval_dataset=sequences(13, longest=12),  # A prime number, which the loader has to pad.
        compute_metrics=accuracy,
        preprocess_logits_for_metrics=lambda logits, _: logits.argmax(dim=-1),
    )
    trained = trainer.train().metrics
    evaluated = trainer.evaluate()
    trainer.save_model()
    if trainer.is_world_process_zero():
        print("tokens_seen", trained["tokens_seen"])
        for name in ("eval_loss", "eval_accuracy", "eval_length"):
            print(name, evaluated[name])
    trainer.accelerator.end_training()


if __name__ == "__main__":
    main()
