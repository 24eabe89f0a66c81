"""The recipes for DDP and for Trainer print what a computation without rankwise gives."""

import ast
import contextlib
import io
import re
import runpy
import warnings
from unittest import mock

import numpy as np
import pytest
import torch
from torch.nn.functional import cross_entropy
from transformers import GPT2LMHeadModel

import launching
import rankwise as rw
from pages import ROOT

DDP = str(ROOT / "examples/python/ddp_resume.py")
TRAINER = str(ROOT / "examples/python/transformers_trainer.py")

launching.preload("pytest", "transformers.trainer", "transformers.models.gpt2.modeling_gpt2")


def printed_by(*command):
    warnings.simplefilter("error", rw.GuessWarning)
    with (
        mock.patch("sys.argv", list(map(str, command))),
        mock.patch("torch.distributed.init_process_group"),  # These ranks have met already.
        contextlib.redirect_stdout(io.StringIO()) as out,
    ):
        runpy.run_path(command[0], run_name="__main__")
    return out.getvalue()


def logs_of_ddp(world_size, folder, steps):
    printed = launching.launch(world_size, printed_by, DDP, folder, "--steps", steps)[0]
    return {when: ast.literal_eval(logs) for when, logs in re.findall(r"(.+?): (.+)", printed)}


def logs_of_unbroken_descent_in_numpy(steps):
    points = runpy.run_path(DDP)["points"]

    def errors_and_inputs(count, seed):
        x, y = (column.numpy()[:, 0] for column in points(count, seed).tensors)
        inputs = np.stack([x, np.ones(count)], axis=1)
        return inputs @ weights - y, inputs

    torch.manual_seed(0)
    weights = np.array([p.item() for p in torch.nn.Linear(1, 1, dtype=torch.float64).parameters()])
    velocity, losses, logs = np.zeros(2), [], {}
    for step in range(1, steps + 1):
        errors, inputs = errors_and_inputs(16, step)
        velocity = 0.5 * velocity + 2 * errors @ inputs / 16
        weights -= 0.1 * velocity
        losses.append(errors**2)
        if step % 4 == 0:
            logs[f"step {step}"] = {"loss": np.mean(losses[-4:]), "samples_seen": 16 * step}
    return logs | {"37 held out": {"loss": np.mean(errors_and_inputs(37, 0)[0] ** 2)}}


def test_ddp_resumes_inside_a_window_at_another_world_size(tmp_path):
    # The checkpoint is of step 10, so the second run repeats step 11.
    before, after = logs_of_ddp(3, tmp_path, steps=11), logs_of_ddp(2, tmp_path, steps=20)
    assert list(after) == ["step 12", "step 16", "step 20", "37 held out"]
    truth = logs_of_unbroken_descent_in_numpy(20)
    assert before | after == {when: pytest.approx(logs, rel=1e-11) for when, logs in truth.items()}


def test_the_trainer_logs_what_one_sample_at_a_time_gives(tmp_path):
    printed = launching.launch(3, printed_by, TRAINER, tmp_path)[0]
    logs = {name: float(value) for name, value in re.findall(r"^(\w+) (\S+)$", printed, re.M)}

    sequences = runpy.run_path(TRAINER)["sequences"]
    model = GPT2LMHeadModel.from_pretrained(tmp_path)
    held_out = [sample["input_ids"] for sample in sequences(13, longest=12)]
    logits = torch.cat([model(tokens[None]).logits[0, :-1] for tokens in held_out])
    labels = torch.cat([tokens[1:] for tokens in held_out])
    assert logs == {
        "tokens_seen": 2 * sum(len(sample["input_ids"]) for sample in sequences(48, longest=8)),
        "eval_loss": pytest.approx(cross_entropy(logits, labels).item(), rel=1e-5),
        "eval_accuracy": (logits.argmax(dim=1) == labels).sum().item() / len(labels),
        "eval_length": sum(map(len, held_out)) / 13,
    }
