"""A driver with a pool of worker processes. One of them dies, and its task is retried.

    python examples/python/driver.py

Workers and the driver share no group: a task returns its records as bytes.
"""

import os
import random
from concurrent.futures import ProcessPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool

import rankwise as rw

EPISODES = 40
PER_TASK = 5


def play(episode: int) -> list[float]:
    """Stands for a rollout, and returns the reward of each step."""
    draw = random.Random(episode)
    return [draw.gauss(0, 1) for _ in range(draw.randint(1, 9))]


def run_task(task: int, attempt: int) -> tuple[bytes, bytes]:
    metrics = rw.Metrics(rw.Group.solo())
    evaluation = rw.Evaluation(rw.Group.solo())
    for episode in range(task * PER_TASK, (task + 1) * PER_TASK):
        rewards = play(episode)
        metrics.mean("reward", rewards)
        rows = evaluation.batch([episode])
        rows.median("length", [len(rewards)])
        rows.collect("rewards", [rewards])
        if (episode, attempt) == (17, 0):
            os._exit(1)  # As when the kernel kills it for its memory.
    return metrics.take(), evaluation.take()


def main() -> None:
    metrics = rw.Metrics(rw.Group.solo())
    evaluation = rw.Evaluation(rw.Group.solo(), size=EPISODES)
    tasks = set(range(EPISODES // PER_TASK))
    for attempt in range(3):
        with ProcessPoolExecutor(3) as pool:
            try:
                futures = {pool.submit(run_task, task, attempt): task for task in sorted(tasks)}
                for future in as_completed(futures):
                    task = futures[future]
                    window, rows = future.result()
                    metrics.absorb(window, key=task)
                    evaluation.absorb(rows, key=task)
                    tasks.remove(task)
            except BrokenProcessPool:
                print(f"A worker died. {len(tasks)} tasks are left.")
        if not tasks:
            break

    result = evaluation.finish()  # Raises if an episode is missing.
    report = metrics.sync()
    print(f"{result.coverage.samples} episodes, median length {result.metrics['length']}")
    print(f"reward {report['reward']} over {report.count('reward')} steps")
    print(f"episode 17: {result.rows['rewards'][17]}")


if __name__ == "__main__":
    main()
