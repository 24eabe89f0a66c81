import runpy
import statistics
import sys
from fractions import Fraction

from pages import ROOT, run


def test_a_worker_dies_and_every_episode_counts_once():
    script = ROOT / "examples/python/driver.py"
    play = runpy.run_path(str(script))["play"]
    episodes = [play(episode) for episode in range(40)]
    steps = [Fraction(reward) for rewards in episodes for reward in rewards]

    death, *results = run(sys.executable, script, timeout=120).stdout.splitlines()
    assert death.startswith("A worker died.")
    assert results == [
        f"40 episodes, median length {float(statistics.median(map(len, episodes)))}",
        f"reward {float(sum(steps) / len(steps))} over {len(steps)} steps",
        f"episode 17: {episodes[17]}",
    ]
