"""Evaluates a pretrained language model on a text file with a sample on each line.

torchrun --standalone --nproc-per-node 3 examples/python/perplexity.py examples/demo/harbour.txt
"""

import argparse
import math
import os
from pathlib import Path
from typing import Any

import torch
import torch.distributed as dist
from torch.nn.functional import cross_entropy
from torch.utils.data import DataLoader, DistributedSampler
from tqdm import tqdm
from transformers import AutoModelForCausalLM, AutoTokenizer

import rankwise as rw


@torch.inference_mode()
def evaluate(group: rw.Group, name: str, lines: Any, batch_size: int) -> rw.EvaluationResult:
    gpus = torch.cuda.device_count()
    device = f"cuda:{int(os.environ['LOCAL_RANK']) % gpus}" if gpus else "cpu"
    model = AutoModelForCausalLM.from_pretrained(name).to(device)
    tokenizer = AutoTokenizer.from_pretrained(name)
    tokenizer.pad_token = tokenizer.eos_token

    sampler = DistributedSampler[str](lines, shuffle=False)
    loader = DataLoader(lines, batch_size, sampler=sampler)
    evaluation = rw.Evaluation(group, size=len(lines))
    for texts, rows in tqdm(evaluation.over(loader), total=len(loader), disable=group.rank != 0):
        # The token in front lets the model predict the first word too.
        started = [tokenizer.eos_token + text for text in texts]
        inputs = tokenizer(started, padding=True, truncation=True, return_tensors="pt").to(device)
        logits = model(**inputs).logits[:, :-1]
        targets, mask = inputs.input_ids[:, 1:], inputs.attention_mask[:, 1:]
        losses = cross_entropy(logits.flatten(0, 1), targets.flatten(), reduction="none")
        losses = losses.view_as(targets)

        rows.mean("loss", losses, mask=mask)
        rows.mean("accuracy", logits.argmax(-1) == targets, mask=mask)
        rows.collect("lines", {"text": texts, "loss": (losses * mask).sum(1) / mask.sum(1)})
    return evaluation.finish()


def main() -> None:
    parser = argparse.ArgumentParser(description="Perplexity, with each line counted once.")
    parser.add_argument("file", type=Path, help="UTF-8 text, with a sample on each line")
    parser.add_argument("--model", default="distilbert/distilgpt2", help="a name or a folder")
    parser.add_argument("--batch", type=int, default=12, help="lines in each rank's batch")
    options = parser.parse_args()
    try:
        lines = [line for line in options.file.read_text("utf-8").splitlines() if line.strip()]
    except (OSError, UnicodeError) as error:
        parser.error(f"cannot read {options.file}: {error}")
    if not lines:
        parser.error(f"{options.file} has no text")

    dist.init_process_group("gloo")
    group = rw.Group.from_torch()
    with group.guard():
        result = evaluate(group, options.model, lines, options.batch)
    if group.rank == 0:
        by_line = result.rows["lines"]
        print(result.metrics)
        print(f"\nperplexity {math.exp(result.metrics['loss']):.2f}")
        print(f"{result.coverage.samples} lines, and {result.coverage.repeats} repeats left out")
        print(f"hardest: {by_line['text'][by_line['loss'].argmax()]}")
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
