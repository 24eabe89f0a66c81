"""An evaluation harness that can be killed, and resumed at any world size with the same results.

    torchrun --standalone --nproc-per-node 3 examples/python/harness.py out/

It reports pass@k for each task with intervals, and writes each generation to out/generations.jsonl.
There is no model here: `generate` is a seeded stand-in, so the numbers mean nothing.
"""

import argparse
import json
import os
import random
from pathlib import Path
from typing import Any, BinaryIO

import torch.distributed as dist

import rankwise as rw

GENERATIONS = 8
PROBLEMS_PER_CHECKPOINT = 10
PROBLEMS: dict[str, dict[str, Any]] = {
    f"{task}/{n}": {"task": task, "prompt": f"{n} {sign} 7 =", "answer": str(answer)}
    for n in range(25)
    for task, sign, answer in [("add", "+", n + 7), ("multiply", "*", n * 7)]
}


def generate(id: str, part: int) -> str:
    """A stand-in for a model. It is seeded by the generation, so any rank gives the same text."""
    skill = random.Random(id).random() ** 2
    error = 0 if random.Random(f"{id} {part}").random() < skill else 1 + part
    return str(int(PROBLEMS[id]["answer"]) + error)


def record(evaluation: rw.Evaluation, work: list[tuple[str, int]]) -> None:
    ids = [id for id, _ in work]
    texts = [generate(id, part) for id, part in work]
    correct = [text == PROBLEMS[id]["answer"] for id, text in zip(ids, texts, strict=True)]

    rows = evaluation.batch(ids, part=[part for _, part in work])
    for k in (1, 4):
        rows.pass_at_k(
            f"pass@{k}", correct, k, by=[PROBLEMS[id]["task"] for id in ids], interval=0.95
        )
    rows.collect("text", texts)
    rows.collect("correct", correct)


def write_checkpoint(path: Path, evaluation: rw.Evaluation, output: BinaryIO) -> None:
    """The rows reach the disk first, and then the checkpoint that counts them, all or nothing."""
    output.flush()
    os.fsync(output.fileno())
    with path.with_suffix(".new").open("w") as file:
        json.dump({"state": evaluation.state_dict(), "bytes": output.tell()}, file)
        file.flush()
        os.fsync(file.fileno())
    os.replace(file.name, path)


def evaluate(group: rw.Group, folder: Path) -> rw.EvaluationResult:
    def write_rows(chunk: rw.Chunk) -> None:
        columns = chunk.ids, chunk.parts.tolist(), chunk.rows["text"], chunk.rows["correct"]
        for row in zip(*columns, strict=True):
            line = json.dumps(dict(zip(("id", "part", "text", "correct"), row, strict=True)))
            output.write(line.encode() + b"\n")

    evaluation = rw.Evaluation(
        group, size=len(PROBLEMS), parts=GENERATIONS, root=0, sink=write_rows
    )
    path, checkpoint = folder / "checkpoint.json", None
    if group.rank == 0:
        folder.mkdir(parents=True, exist_ok=True)
        checkpoint = json.loads(path.read_text()) if path.exists() else None
        output = (folder / "generations.jsonl").open("r+b" if checkpoint else "wb")
        # Rows that were written after the checkpoint will come again.
        output.seek(checkpoint["bytes"] if checkpoint else 0)
        output.truncate()
    if checkpoint := group.broadcast(checkpoint):
        evaluation.load_state_dict(checkpoint["state"])

    # Each step has the same problems at any world size, so the file has the same order.
    left = sorted(PROBLEMS.keys() - set(evaluation.resumed()))
    for start in range(0, len(left), PROBLEMS_PER_CHECKPOINT):
        ids = left[start : start + PROBLEMS_PER_CHECKPOINT]
        work = [(id, part) for id in ids for part in range(GENERATIONS)]
        if mine := work[group.rank :: group.size]:
            record(evaluation, mine)
        evaluation.save()
        if group.rank == 0:
            write_checkpoint(path, evaluation, output)
    if group.rank == 0:
        output.close()
    return evaluation.finish()


def main() -> None:
    parser = argparse.ArgumentParser(description="pass@k of a stand-in for a model.")
    parser.add_argument("folder", type=Path, help="for the output; a run that is in it is resumed")
    folder = parser.parse_args().folder

    dist.init_process_group("gloo")
    group = rw.Group.from_torch()
    with group.guard():
        result = evaluate(group, folder)
    if group.rank == 0:
        print(f"A seeded stand-in, and no model, answered {result.coverage.samples} problems.")
        print(result.metrics)
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
