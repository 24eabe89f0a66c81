"""Three ranks, of both languages, each on a host of its own."""

import json
import os
import signal
import time
from functools import partial
from pathlib import Path

import pytest
from cluster import on_cluster
from torch.distributed import PrefixStore, TCPStore

import rankwise as rw

PORT = 29500
DEADLINE = 3

pytestmark = pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")


@pytest.fixture(scope="module", autouse=True)
def _namespaces():
    note = Path(os.environ["RANKWISE_LEFT_OUT"])
    note.unlink(missing_ok=True)
    try:
        on_cluster(1, lambda _: None)
    except OSError as error:
        reason = f"the hosts suite was left out, as it cannot make network namespaces: {error}"
        note.write_text(f"{reason}\n")
        pytest.skip(reason)


def say(line):
    os.write(1, f"{line}\n".encode())


def serve_store():
    _server = TCPStore("127.0.0.1", PORT, is_master=True, wait_for_workers=False)
    say("serving")
    signal.pause()


def sum_over(group, mine):
    metrics = rw.Metrics(group)
    metrics.sum("x", mine)
    return metrics.sync()["x"]


def python_rank(scenario, milliseconds):
    """Keep it in step with faulty_rank.cpp."""
    store, rank = TCPStore(os.environ["MASTER_ADDR"], PORT), int(os.environ["RANK"])
    if scenario == "steps":
        rw.Group.from_store(store, rank, 3, timeout=25).all(True)
    start = time.monotonic()
    try:
        group = rw.Group.from_store(store, rank, 3, timeout=milliseconds / 1000)
        if scenario == "join":
            return say(json.dumps({"sum": sum_over(group, 10 + rank)}))
        say("running")
        while group.all(True):
            time.sleep(0.005)
            start = time.monotonic()
    except rw.TransportError as error:
        seen = {"code": error.code, "ranks": error.ranks, "message": str(error)}
        seen["seconds"] = time.monotonic() - start
    if scenario == "steps" and seen["ranks"]:
        survivors = [other for other in range(3) if other not in seen["ranks"]]
        store = PrefixStore("attempt ", store)  # As launcher_store() has it.
        smaller = rw.Group.from_store(store, survivors.index(rank), len(survivors), timeout=25)
        seen["sum"] = sum_over(smaller, 10 + rank)
    return say(json.dumps(seen))


def cpp_rank(scenario, milliseconds):
    program = os.environ["RANKWISE_FAULTY_RANK"]
    os.execv(program, [program, scenario, str(milliseconds)])


def start_job(cluster, odd_one, scenario, timeout, interfaces=(None,) * 3):
    """Rank 1 is `odd_one`, and the others are of the other language. Its host serves the store."""
    assert cluster.start(1, serve_store, {}).readline() == "serving\n"
    outputs = []
    for rank, interface in enumerate(interfaces):
        environment = {
            "RANK": str(rank),
            "WORLD_SIZE": "3",
            # A host's name leads to loopback on that host alone.
            "MASTER_ADDR": cluster.name(1) if rank == 1 else cluster.address(1),
            "MASTER_PORT": str(PORT),
            "TORCHELASTIC_USE_AGENT_STORE": "True",
        } | ({"GLOO_SOCKET_IFNAME": interface} if interface else {})
        program = odd_one if rank == 1 else {cpp_rank: python_rank, python_rank: cpp_rank}[odd_one]
        outputs.append(cluster.start(rank, partial(program, scenario, timeout * 1000), environment))
    return outputs


def last_words(outputs):
    return [json.loads(output.read().splitlines()[-1]) for output in outputs]


def join(odd_one, interfaces):
    return on_cluster(
        3, lambda hosts: last_words(start_job(hosts, odd_one, "join", 120, interfaces))
    )


@pytest.mark.parametrize(
    ("odd_one", "interfaces"),
    [
        (cpp_rank, [None, None, None]),
        (python_rank, [None, None, None]),
        (cpp_rank, ["eth0", None, "eth0"]),
    ],
)
def test_ranks_connect_although_their_host_names_are_on_loopback(odd_one, interfaces):
    assert join(odd_one, interfaces) == [{"sum": 33}] * 3


@pytest.mark.parametrize(
    ("odd_one", "culprit", "interface", "words"),
    [
        (cpp_rank, 1, "lo", 'listens at 127.0.0.1 on "lo"'),
        (cpp_rank, 0, "lo", 'listens at 127.0.0.1 on "lo"'),
        (cpp_rank, 2, "eth9", 'has no address on the interface "eth9"'),
        (python_rank, 1, "side0", 'listens at 10.9.0.2 on "side0", but its route'),
    ],
)
def test_a_wrong_interface_is_named_on_every_rank_long_before_the_deadline(
    odd_one, culprit, interface, words
):
    for seen in join(odd_one, [interface if rank == culprit else None for rank in range(3)]):
        assert (seen["code"], seen["ranks"]) == ("transport_failed", [culprit])
        assert f"Rank {culprit} {words}" in seen["message"]
        assert f"Set GLOO_SOCKET_IFNAME on rank {culprit} " in seen["message"]
        assert seen["seconds"] < 60


@pytest.mark.parametrize("odd_one", [cpp_rank, python_rank])
def test_a_host_that_is_cut_off_in_mid_run_is_named_and_the_others_go_on(odd_one):
    def scenario(cluster):
        outputs = start_job(cluster, odd_one, "steps", DEADLINE)
        for output in outputs:
            assert "running\n" in output
        time.sleep(0.5)
        cluster.cut_off(2)
        return last_words(outputs)

    *survivors, alone = on_cluster(3, scenario)
    for seen in survivors:
        assert (seen["code"], seen["ranks"], seen["sum"]) == ("rank_absent", [2], 10 + 11)
    assert (alone["code"], alone["ranks"]) == ("transport_failed", [])
    assert "unknown" in alone["message"]
    assert all(seen["seconds"] < 2 * DEADLINE for seen in [*survivors, alone])
