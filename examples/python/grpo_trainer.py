"""TRL's GRPOTrainer with true logs, and with pass@k from each prompt's completions.

    torchrun --standalone --nproc-per-node 3 examples/python/grpo_trainer.py

A prompt is a digit, and a tiny model learns to answer with the next one. It downloads nothing.
"""

import tempfile
from collections.abc import Callable
from typing import Any

import torch
from datasets import Dataset
from tokenizers import Tokenizer, models, pre_tokenizers
from transformers import EvalPrediction, LlamaConfig, LlamaForCausalLM, PreTrainedTokenizerFast
from trl import GRPOConfig, GRPOTrainer

from rankwise.trainer import TrainerMixin

DIGITS = 5
GENERATIONS = 8


class ExactGRPOTrainer(TrainerMixin, GRPOTrainer):  # type: ignore[misc]  # TRL is not checked.
    pass


def correct(
    completions: list[str], answer: list[str], log_metric: Callable[[str, float], None], **_: Any
) -> list[float]:
    rewards = []
    for completion, expected in zip(completions, answer, strict=True):
        rewards.append(float(completion.startswith(expected)))
        # Each rank sees other answers, and so logs other names.
        log_metric(f"correct/{expected}", rewards[-1])
    return rewards


def pass_at_k(evaluation: EvalPrediction) -> dict[str, float]:
    rewards = evaluation.predictions["reward"]  # A row for each prompt, in the dataset's order.
    return {f"pass@{GENERATIONS}": (rewards.max(axis=1) == 1).mean()}


def tiny_model_and_tokenizer() -> tuple[LlamaForCausalLM, PreTrainedTokenizerFast]:
    words = ["<pad>", "<end>", *map(str, range(DIGITS))]
    tokenizer = Tokenizer(models.WordLevel({word: i for i, word in enumerate(words)}, "<pad>"))
    tokenizer.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    torch.manual_seed(0)
    config = LlamaConfig(
        vocab_size=len(words),
        hidden_size=32,
        intermediate_size=32,
        num_hidden_layers=1,
        num_attention_heads=2,
    )
    return LlamaForCausalLM(config), PreTrainedTokenizerFast(
        tokenizer_object=tokenizer, pad_token="<pad>", eos_token="<end>"
    )


def main(folder: str) -> None:
    model, tokenizer = tiny_model_and_tokenizer()
    questions = [{"prompt": str(n), "answer": str((n + 1) % DIGITS)} for n in range(DIGITS)]
    arguments = GRPOConfig(
        folder,
        num_generations=GENERATIONS,
        max_completion_length=2,
        per_device_train_batch_size=4 * GENERATIONS,
        per_device_eval_batch_size=2 * GENERATIONS,
        learning_rate=0.01,
        max_steps=30,
        logging_steps=10,
        save_strategy="no",
        report_to=[],
        disable_tqdm=True,
        use_cpu=True,
        bf16=False,
        gradient_checkpointing=False,
    )
    trainer = ExactGRPOTrainer(
        model,
        correct,
        arguments,
        train_dataset=Dataset.from_list(questions * 20),
        eval_dataset=Dataset.from_list(questions),
        processing_class=tokenizer,
        compute_metrics=pass_at_k,
    )
    trainer.evaluate()
    trainer.train()
    result = trainer.predict(trainer.eval_dataset)
    if trainer.is_world_process_zero():
        rows = result.predictions
        for prompt, completions in zip(rows["prompts"], rows["completions"], strict=True):
            print(prompt, "->", completions)
        for name in ("test_reward", f"test_pass@{GENERATIONS}"):
            print(name, result.metrics[name])
    trainer.accelerator.end_training()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as output:
        main(output)
