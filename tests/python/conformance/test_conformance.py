"""Every conformance case, through Python: on simulate, and on four processes over Gloo."""

import copy
import functools
import json
import os
from pathlib import Path

import pytest
import torch.distributed as dist
from case_runner import TRANSPORT_CODES, Rank, let_late_copies_through, needs_relay, relayed

import launching
import rankwise as rw
from rankwise._groups import c10d

FILES = sorted((Path(__file__).parents[2] / "conformance/cases").glob("*.json"))
CASES = [case for file in FILES for case in json.loads(file.read_text("utf-8"))["cases"]]

pytestmark = pytest.mark.filterwarnings("ignore::rankwise.GuessWarning")
launching.preload("case_runner", "pytest")


def on_simulate(case):
    ranks = {}

    def joined(group):
        if not needs_relay(case):
            return group, None
        return relayed(
            case, group.rank, group.size, lambda mine: b"".join(group.gather([mine]).rows)
        )

    def program(group):
        ranks[group.rank] = Rank(case, *joined(group))
        ranks[group.rank].perform(case["calls"])

    rw.simulate(case["world"], program)
    if "survivors" in case:
        rw.simulate(case["survivors"], lambda group: ranks[group.rank].go_on(*joined(group)))
    return [failure for _, rank in sorted(ranks.items()) for failure in rank.failures]


def on_gloo_rank():
    store, number = dist.distributed_c10d._get_default_store(), dist.get_rank()

    def connect(world):
        return c10d.connect(store, number, world, 60) if number < world else None

    # Connecting takes far longer than a case, so those that leave the connections sound share them.
    shared = functools.cache(connect)

    def join(case, world, calls):
        codes = {call["error"]["code"] for call in calls if "error" in call and "loses" not in call}
        transport = (connect if codes & TRANSPORT_CODES else shared)(world)
        timeout = 3 if "rank_absent" in codes else 60
        return transport and relayed(
            case, number, world, lambda mine: transport.all_gather(mine, timeout)
        )

    outcomes = []
    with let_late_copies_through():
        for case in CASES:
            first = join(case, case["world"], case["calls"])
            later = "survivors" in case and join(case, case["survivors"], case["then"])
            if first:
                rank = Rank(case, *first)
                rank.perform(case["calls"])
            if later:
                rank.go_on(*later)
            outcomes.append(rank.failures if first else [])
            # The group lives until all are done, so a rank which leaves early is absent, not dead.
            dist.barrier()
    return outcomes


def run_on_simulate():
    with let_late_copies_through():
        return list(map(on_simulate, CASES))


def run_on_gloo():
    by_case = zip(*launching.launch(4, on_gloo_rank), strict=True)
    return [[failure for failures in by_rank for failure in failures] for by_rank in by_case]


def publish(backend, outcomes):
    """Saves a column of the table, as the C++ kit does."""
    if "RANKWISE_CONFORMANCE_RESULTS" not in os.environ:
        return
    column = {}
    for case, failures in zip(CASES, outcomes, strict=True):
        for area in {"all cases", *(rule.partition("-")[0] for rule in case["rules"])}:
            passed, total = column.get(area, (0, 0))
            column[area] = passed + (not failures), total + 1
    draft = Path(os.environ["RANKWISE_CONFORMANCE_RESULTS"], f"{backend}.part")
    draft.parent.mkdir(parents=True, exist_ok=True)
    draft.write_text(json.dumps({backend: column}))
    draft.replace(draft.with_suffix(".json"))


@pytest.mark.parametrize(
    ("backend", "run"), [("Python", run_on_simulate), ("Python Gloo", run_on_gloo)]
)
def test_every_case_passes(backend, run):
    outcomes = run()
    publish(backend, outcomes)
    failed = [(case["name"], found) for case, found in zip(CASES, outcomes, strict=True) if found]
    assert CASES
    if failed:
        pytest.fail("\n".join(f"{name}: {found[0]}" for name, found in failed), pytrace=False)


def test_the_runner_notices_a_wrong_result():
    case = copy.deepcopy(next(c for c in CASES if c["name"] == "an empty rank is not a zero"))
    case["calls"][-1]["expect"]["x"]["count"] += 1
    assert len(on_simulate(case)) == case["world"]
