"""One of three real Gloo processes is killed, stopped or throws, just before a rankwise call."""

import json
import os
import socket
import subprocess

import pytest

from loopback_torchrun import LOOPBACK, serve_store

DEADLINE = 3


def survivors_of(fault, victim, *, late=0, rank_0_serves=False):
    """What each rank that ends by itself has seen."""
    if rank_0_serves:
        with socket.create_server((LOOPBACK, 0)) as probe:
            port = probe.getsockname()[1]
    else:
        store = serve_store()
        port = store.port
    environment = os.environ | {
        "MASTER_ADDR": LOOPBACK,
        "MASTER_PORT": str(port),
        "WORLD_SIZE": "3",
        "TORCHELASTIC_USE_AGENT_STORE": str(not rank_0_serves),
        "GLOO_SOCKET_IFNAME": "lo",
        # c10d looks up the name of each address, and a lost answer would outlast the deadline.
        "RES_OPTIONS": "timeout:1 attempts:1",
    }
    command = [
        os.environ["RANKWISE_FAULTY_RANK"],
        fault,
        *map(str, (victim, DEADLINE * 1000, late * 1000)),
    ]
    ranks = [
        subprocess.Popen(command, stdout=subprocess.PIPE, env=environment | {"RANK": str(rank)})
        for rank in range(3)
    ]
    try:
        seen = {}
        for rank, process in enumerate(ranks):
            if rank != victim or fault == "exception":
                seen[rank] = json.loads(process.communicate(timeout=30)[0])
                assert process.returncode == 0
                assert seen[rank]["seconds"] < DEADLINE + 1
                assert seen[rank]["local"] == 10 + rank
        return seen
    finally:
        for process in ranks:
            process.kill()
            process.wait()


def check_named(seen, victim):
    assert len(seen) == 2
    for survivor in seen.values():
        assert (survivor["code"], survivor["ranks"]) == ("rank_absent", [victim])
        assert f"rank {victim} " in survivor["message"]
        assert survivor["afterwards"] == "closed"


@pytest.mark.parametrize("victim", [0, 1, 2])
@pytest.mark.parametrize("fault", ["kill", "stop"])
def test_an_absent_rank_is_named(fault, victim):
    check_named(survivors_of(fault, victim), victim)


@pytest.mark.parametrize("fault", ["kill", "stop", "kill while waiting"])
def test_a_survivor_that_comes_late_is_not_blamed(fault):
    check_named(survivors_of(fault, 1, late=2), 1)


@pytest.mark.parametrize("victim", [0, 1, 2])
def test_an_exception_reaches_the_others_and_the_group_goes_on(victim):
    seen = survivors_of("exception", victim)
    for rank, saw in seen.items():
        assert "the reward model ran out of memory" in saw["message"]
        assert saw["afterwards"] == 10 + 11 + 12
        if rank != victim:
            assert (saw["code"], saw["ranks"]) == ("rank_failed", [victim])


@pytest.mark.parametrize("fault", ["kill", "stop"])
def test_losing_the_store_too_is_still_an_error_in_time(fault):
    for survivor in survivors_of(fault, 0, rank_0_serves=True).values():
        assert (survivor["code"], survivor["ranks"]) == ("transport_failed", [])
        assert "unknown" in survivor["message"]
