"""The pages' code runs, on two ranks, and so do the examples."""

import contextlib
import io
import re
import runpy
from unittest import mock

import pytest
import torch
from tokenizers.pre_tokenizers import ByteLevel
from transformers import (
    GPT2Config,
    GPT2LMHeadModel,
    GPT2Tokenizer,
    TrainingArguments,
    default_data_collator,
)

import launching
from pages import PAGES, ROOT, blocks, torchrun

launching.preload("pytest", "transformers.trainer", "transformers.models.gpt2.modeling_gpt2")


def what_the_trainers_page_assumes():
    samples = [{key: [1, 1, 1] for key in ("input_ids", "labels", "attention_mask")}] * 5
    return {
        "model": GPT2LMHeadModel(GPT2Config(vocab_size=3, n_embd=4, n_layer=1, n_head=1)),
        "arguments": TrainingArguments("out", use_cpu=True, max_steps=1, report_to=[]),
        "collator": default_data_collator,
        "train_set": samples,
        "eval_set": samples,
    }


def printed_by(run, *arguments):
    # These ranks have met already.
    with (
        mock.patch("torch.distributed.init_process_group"),
        contextlib.redirect_stdout(io.StringIO()) as out,
    ):
        run(*arguments)
    return out.getvalue()


def run_page(page):
    names = what_the_trainers_page_assumes() if page.name == "trainers.md" else {}
    exec(compile("\n".join(blocks(page)), page.name, "exec"), names)


def run_example(name):
    runpy.run_path(str(ROOT / "examples/python" / name), run_name="__main__")


# Lightning's suite runs its page, since it has done the slow imports. The recipes are excerpts.
RUN_ELSEWHERE = ("lightning.md", "recipes.md")
OWN_PAGES = [page for page in PAGES if blocks(page) and page.name not in RUN_ELSEWHERE]


@pytest.mark.parametrize("page", OWN_PAGES, ids=lambda page: page.name)
def test_a_page_s_code_runs(page):
    for printed in launching.launch(2, printed_by, run_page, page):
        if page.name == "metrics.md":
            assert [printed] == blocks(page, "text")


def test_grpo_learns_alike_at_any_world_size():
    alone, together = (launching.launch(n, printed_by, run_example, "grpo.py")[0] for n in (1, 3))
    assert together == alone
    rewards = [float(reward) for reward in re.findall(r"^reward +(\S+)", together, re.MULTILINE)]
    assert rewards[0] < 0.7 < 0.9 < rewards[-1]


def save_tiny_gpt2(folder):
    """Its tokens are bytes. Its weights are large enough for the lines' losses to differ widely."""
    tokens = ["<|endoftext|>", *sorted(ByteLevel.alphabet())]
    vocabulary = {token: index for index, token in enumerate(tokens)}
    GPT2Tokenizer(vocabulary, merges=[], model_max_length=64).save_pretrained(folder)
    torch.manual_seed(0)
    sizes = {"vocab_size": len(tokens), "n_positions": 64, "n_embd": 8, "n_layer": 1, "n_head": 2}
    config = GPT2Config(**sizes, bos_token_id=0, eos_token_id=0, initializer_range=1.0)
    GPT2LMHeadModel(config).save_pretrained(folder)
    return folder


def test_the_perplexity_example_under_torchrun(tmp_path):
    lines = ["The tide is out.", "Gulls", "A ferry waits by the pier.", "zq xv \N{ANCHOR}", "Rain."]
    (tmp_path / "lines.txt").write_text("\n\n".join(lines), "utf-8")

    folder = save_tiny_gpt2(tmp_path / "model")
    model = GPT2LMHeadModel.from_pretrained(folder)
    tokenizer = GPT2Tokenizer.from_pretrained(folder)
    encoded = [torch.tensor([[tokenizer.eos_token_id, *tokenizer.encode(x)]]) for x in lines]
    losses = [model(tokens, labels=tokens).loss.item() for tokens in encoded]
    counts = [tokens.numel() - 1 for tokens in encoded]
    truth = sum(loss * n for loss, n in zip(losses, counts, strict=True)) / sum(counts)

    script = ROOT / "examples/python/perplexity.py"
    done = torchrun(2, script, tmp_path / "lines.txt", "--model", folder, "--batch", 2)
    [(loss, count)] = re.findall(r"^loss +(\S+) +(\d+)$", done.stdout, re.MULTILINE)
    assert (float(loss), int(count)) == (pytest.approx(truth, rel=1e-5), sum(counts))
    assert "5 lines, and 1 repeats left out" in done.stdout
    assert f"hardest: {lines[losses.index(max(losses))]}" in done.stdout
    assert "2/2" in done.stderr
