"""Real Gloo processes are killed, stopped or throw, while making a group or just before a call."""

import json
import os
import re
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

import loopback_torchrun
from loopback_torchrun import LOOPBACK, serve_store

DEADLINE = 3


@contextmanager
def started(ranks, port, *arguments, rank_0_serves=False):
    """Some ranks of three."""
    environment = os.environ | {
        "MASTER_ADDR": LOOPBACK,
        "MASTER_PORT": str(port),
        "WORLD_SIZE": "3",
        "TORCHELASTIC_USE_AGENT_STORE": str(not rank_0_serves),
        "GLOO_SOCKET_IFNAME": "lo",
        # c10d looks up the name of each address, and a lost answer would outlast the deadline.
        "RES_OPTIONS": "timeout:1 attempts:1",
    }
    command = [os.environ["RANKWISE_FAULTY_RANK"], *map(str, arguments)]
    processes = [
        subprocess.Popen(command, stdout=subprocess.PIPE, env=environment | {"RANK": str(rank)})
        for rank in ranks
    ]
    try:
        yield processes
    finally:
        for process in processes:
            process.kill()
            process.wait()


def seen_by(process):
    output = process.communicate(timeout=60)[0]
    assert process.returncode == 0
    return json.loads(output)


def survivors_of(fault, victim, *, late=0, port_of_rank_0=None):
    """What each rank that ends by itself has seen."""
    rank_0_serves = port_of_rank_0 is not None
    store = None if rank_0_serves else serve_store()
    port = port_of_rank_0 if rank_0_serves else store.port
    arguments = fault, victim, DEADLINE * 1000, late * 1000
    seen = {}
    with started(range(3), port, *arguments, rank_0_serves=rank_0_serves) as ranks:
        for rank, process in enumerate(ranks):
            if rank != victim or fault == "exception":
                seen[rank] = seen_by(process)
                assert seen[rank]["seconds"] < DEADLINE + 1
                assert seen[rank]["local"] == 10 + rank
    return seen


def check_named(seen, victim):
    assert len(seen) == 2
    for survivor in seen.values():
        assert (survivor["code"], survivor["ranks"]) == ("rank_absent", [victim])
        assert f"rank {victim} " in survivor["message"]
        assert survivor["afterwards"] == "closed"
        assert survivor["regrouped"] == 10 + 11 + 12 - (10 + victim)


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
def test_losing_the_store_too_is_still_an_error_in_time(fault, reserved_port):
    for survivor in survivors_of(fault, 0, port_of_rank_0=reserved_port).values():
        assert (survivor["code"], survivor["ranks"]) == ("transport_failed", [])
        assert "unknown" in survivor["message"]


def test_lone_attempts_do_not_spoil_the_next_and_no_key_is_left():
    store = serve_store()
    keys = store.num_keys()
    with started(range(3), store.port, "retry") as ranks:
        seen = [seen_by(process) for process in ranks]
    assert seen == [{"lone": lone, "sum": 33} for lone in ([1, 2], [0], None)]
    assert store.num_keys() == keys


def test_the_attempt_after_two_crashes_under_torchrun_works():
    launcher = [sys.executable, Path(loopback_torchrun.__file__), "2", "--max-restarts=2"]
    command = [*launcher, os.environ["RANKWISE_FAULTY_RANK"], "restart"]
    lines = subprocess.check_output(command, timeout=200).splitlines()
    assert [json.loads(line) for line in lines] == [{"attempt": 2, "sum": 21}] * 2


def test_a_write_to_a_dead_peer_cannot_end_a_survivor():
    """Whether Gloo makes one is a race, so this looks at the masks of its threads."""
    store = serve_store()
    with started(range(3), store.port, "steps", 25_000) as ranks:
        assert b"running\n" in ranks[0].stdout
        masks = []
        for thread in Path(f"/proc/{ranks[0].pid}/task").iterdir():
            with suppress(OSError):  # It has ended.
                status = (thread / "status").read_text()
                masks += re.findall(r"(?s)^Name:\t\w*gloo.*SigBlk:\t(\w+)", status)
    assert masks
    assert all(int(mask, 16) >> (signal.SIGPIPE - 1) & 1 for mask in masks)


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex((LOOPBACK, port)) == 0


def test_a_launcher_whose_store_is_stopped_is_an_error_in_time(reserved_port):
    with started([0], reserved_port, "join", 60_000, rank_0_serves=True) as [host]:
        while not listens(reserved_port):
            assert host.poll() is None
            time.sleep(0.05)
        host.send_signal(signal.SIGSTOP)
        os.waitpid(host.pid, os.WUNTRACED)
        with started([1], reserved_port, "join", 2000, rank_0_serves=True) as [rank]:
            seen = seen_by(rank)
    assert seen["code"] == "transport_failed"
    assert "Cannot reach the launcher's store" in seen["message"]
    assert seen["seconds"] < 2 + 1
