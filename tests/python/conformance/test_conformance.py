"""Every conformance case, through Python: on simulate, and on four processes over Gloo."""

import copy
import functools
import json
import os
from pathlib import Path

import pytest
import torch.distributed as dist
from case_runner import TRANSPORT_CODES, Relay, needs_relay, perform

import launching
import rankwise as rw
from rankwise._groups import c10d

FILES = sorted((Path(__file__).parents[2] / "conformance/cases").glob("*.json"))
CASES = [case for file in FILES for case in json.loads(file.read_text("utf-8"))["cases"]]

pytestmark = pytest.mark.filterwarnings("ignore::rankwise.GuessWarning")
launching.preload("case_runner", "pytest")


def on_simulate(case):
    def program(group):
        if not needs_relay(case):
            return perform(case, group)
        relay = Relay(group.rank, group.size, lambda mine, _: b"".join(group.gather([mine]).rows))
        return perform(case, rw.Group(relay), relay)

    return [failure for failures in rw.simulate(case["world"], program) for failure in failures]


def on_gloo_rank():
    store, rank = dist.distributed_c10d._get_default_store(), dist.get_rank()

    def connect(world):
        return c10d.connect(store, rank, world, 60) if rank < world else None

    # Connecting takes far longer than a case, so those that leave the connections sound share them.
    shared = functools.cache(connect)
    outcomes = []
    for case in CASES:
        codes = {call["error"]["code"] for call in case["calls"] if "error" in call}
        transport = (connect if codes & TRANSPORT_CODES else shared)(case["world"])
        failures = []
        if transport:
            relay = Relay(rank, case["world"], transport.all_gather)
            group = rw.Group(relay, timeout=3 if "rank_absent" in codes else 60)
            failures = perform(case, group, relay)
        outcomes.append(failures)
        # The group lives until all are done, so that a rank which leaves early is absent, not dead.
        dist.barrier()
    return outcomes


def run_on_simulate():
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
