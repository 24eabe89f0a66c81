"""The peak memory of collecting 100 MiB of rows in one process: python_rows.py FORM."""

import json
import re
import sys
from collections.abc import Callable
from pathlib import Path

import torch

import rankwise as rw

BATCHES, BATCH_SIZE, WIDTH = 100, 256, 1024

FORMS: dict[str, Callable[[torch.Tensor], object]] = {
    "tensor": lambda values: values,
    "list": list,
    "columns": lambda values: {"values": values, "text": ["a"] * len(values)},
    "dicts": lambda values: [{"values": row, "text": "a"} for row in values],
}


def memory(field: str) -> int:
    (kibibytes,) = re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())
    return int(kibibytes) * 1024


def collect(form: str, batches: int) -> rw.EvaluationResult:
    evaluation = rw.Evaluation(rw.Group.solo(), size=batches * BATCH_SIZE)
    for start in range(0, batches * BATCH_SIZE, BATCH_SIZE):
        rows = evaluation.batch(range(start, start + BATCH_SIZE))
        rows.collect("x", FORMS[form](torch.ones(BATCH_SIZE, WIDTH)))
    return evaluation.finish()


def main(form: str) -> None:
    collect(form, 1)  # What the first use loads is not a cost of the rows.
    idle = memory("VmRSS")
    assert collect(form, BATCHES).rows["x"] is not None
    print(json.dumps(["bytes at the peak of 100 MiB of rows", form, memory("VmHWM") - idle]))


if __name__ == "__main__":
    main(sys.argv[1])
