"""What the checks of Evaluation.over add to evaluating a small GPT-2. Run under torchrun.

The model has two layers and untrained weights. The baseline is the same loop with ids that it is
given, under a lockstep, so that nothing is inferred.
"""

import random
from collections.abc import Callable
from functools import partial
from typing import Any

import tokenizers
import torch
import torch.distributed as dist
import transformers
from torch.utils.data import DataLoader

import rankwise as rw
from turns import take_turns

SAMPLES = 256
BATCH_SIZE = 8
WORDS = [f"word{number}" for number in range(2000)]


def make_tokenizer() -> Any:
    vocabulary = {word: index for index, word in enumerate(["[PAD]", "[MASK]", *WORDS])}
    inner = tokenizers.Tokenizer(tokenizers.models.WordLevel(vocabulary, "[PAD]"))
    inner.pre_tokenizer = tokenizers.pre_tokenizers.WhitespaceSplit()
    fast: Any = transformers.PreTrainedTokenizerFast
    return fast(tokenizer_object=inner, pad_token="[PAD]", mask_token="[MASK]")


def compare(
    work: str, group: rw.Group, model: Any, dataset: Any, collate: Callable[[Any], Any]
) -> None:
    # A sampler that over does not know, so that it takes a checksum of the first batch too.
    mine = range(group.rank, SAMPLES, group.size)
    batches = [list(mine[start : start + BATCH_SIZE]) for start in range(0, len(mine), BATCH_SIZE)]
    loader = DataLoader(dataset, batch_sampler=batches, collate_fn=collate)

    def record(batch: Any, rows: rw.Batch) -> None:
        tokens, mask = batch["input_ids"], batch["attention_mask"]
        logits = model(input_ids=tokens, attention_mask=mask).logits[:, :-1]
        loss = -logits.log_softmax(-1).gather(-1, tokens[:, 1:, None]).squeeze(-1)
        rows.mean("loss", loss, mask=mask[:, 1:] == 1)

    def unchecked() -> float:
        torch.manual_seed(0)
        evaluation, lockstep = rw.Evaluation(group, size=SAMPLES), rw.Lockstep(group)
        for batch, ids in zip(loader, batches, strict=True):
            lockstep.next(True)
            record(batch, evaluation.batch(ids))
        lockstep.next(False)
        return evaluation.finish().metrics["loss"]

    def checked() -> float:
        torch.manual_seed(0)
        evaluation = rw.Evaluation(group, size=SAMPLES, strict=True)
        for batch, rows in evaluation.over(loader):
            record(batch, rows)
        return evaluation.finish().metrics["loss"]

    assert checked() == unchecked()
    contenders = {"given ids": unchecked, "rankwise": checked}
    take_turns(f"evaluation with {work}", contenders, 1, prints=group.rank == 0)


@torch.no_grad()
def main() -> None:
    dist.init_process_group("gloo")
    group = rw.Group.from_torch()
    torch.manual_seed(0)
    config = transformers.GPT2Config(
        vocab_size=len(WORDS) + 2, n_embd=128, n_layer=2, n_head=4, bos_token_id=0, eos_token_id=0
    )
    model = transformers.AutoModelForCausalLM.from_config(config).eval()

    tokenizer, rng = make_tokenizer(), random.Random(0)
    texts = [" ".join(rng.choices(WORDS, k=rng.randint(16, 128))) for _ in range(SAMPLES)]
    tokens = [dict(tokenizer(text)) for text in texts]
    tokenise = partial(tokenizer, padding=True, return_tensors="pt")
    compare("padding", group, model, tokens, transformers.DataCollatorWithPadding(tokenizer))
    compare("tokenising", group, model, texts, tokenise)
    compare(
        "masking", group, model, tokens, transformers.DataCollatorForLanguageModeling(tokenizer)
    )
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
