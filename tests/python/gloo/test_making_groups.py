"""Making a group, on real processes: restarts, shared stores, lost stores, and what is left."""

import os
import signal
import socket
import threading
import time
from contextlib import suppress
from pathlib import Path

import pytest
import torch.distributed as dist

import launching
import rankwise as rw
from loopback_torchrun import LOOPBACK, serve_store
from rankwise._groups import c10d

launching.preload("pytest", "loopback_torchrun")


def failure_of(call):
    with pytest.raises(rw.TransportError) as caught:
        call()
    return caught.value


def restart_twice(folder):
    from torch.distributed.run import main as torchrun

    os.chdir(folder)
    # PyTorch's own group would read the addresses of the attempt before, if it connected at once.
    os.environ["TORCH_GLOO_LAZY_INIT"] = "1"
    server = serve_store()
    address = [f"--master-addr={LOOPBACK}", f"--master-port={server.port}"]
    forked = ["--start-method=fork", "--run-path"]  # The workers then need not import PyTorch.
    worker = str(Path(__file__).with_name("restarted_rank.py"))
    torchrun(["--nproc-per-node=3", "--max-restarts=2", *address, *forked, worker])


def test_the_attempt_after_two_crashes_under_torchrun_works(tmp_path):
    agent = launching.CONTEXT.Process(target=restart_twice, args=[tmp_path])
    agent.start()
    agent.join(launching.DEADLINE)
    agent.terminate()
    assert agent.exitcode == 0
    written = {file.name: file.read_text() for file in tmp_path.iterdir()}
    assert written == {f"attempt 2, rank {rank}": "[0, 1, 2]" for rank in range(3)}


def lone_attempts():
    named = None
    for rank in (0, 1, 1):
        if rank == dist.get_rank():
            named = failure_of(lambda: rw.Group.from_torch(timeout=0.3)).ranks
        dist.barrier()
    return named, rw.Group.from_torch(timeout=60).gather(dist.get_rank()).rows


def test_lone_attempts_do_not_spoil_the_next():
    assert launching.launch(2, lone_attempts) == [([1], [0, 1]), ([0], [0, 1])]


def siblings():
    rank, world = dist.get_rank(), dist.distributed_c10d._world
    mine = [dist.new_group([0, 2]), dist.new_group([1, 3])][rank % 2]
    # As split_group registers them in PyTorch 2.6 to 2.9.
    shared = dist.PrefixStore("1/", dist.distributed_c10d._get_default_store())
    world.pg_map[mine] = world.pg_map[mine][0], shared
    dist.barrier()
    if rank in (1, 2):
        time.sleep(1)  # So ranks 0 and 3 would make a pair.
    return rw.Group.from_torch(mine, timeout=60).gather(rank).rows


def test_siblings_that_share_a_store_prefix_get_their_own_members():
    assert launching.launch(4, siblings) == [[0, 2], [1, 3]] * 2


def making_and_dropping(port):
    store, rank = dist.TCPStore(LOOPBACK, port), dist.get_rank()
    stores = [store, dist.distributed_c10d._get_default_store()]
    stores[1].clone()  # A FileStore keeps a key of its own once a clone has ended.
    dist.barrier()
    before = [each.num_keys() for each in stores]
    dist.barrier()
    groups = [rw.Group.from_store(store, rank, 2), rw.Group.from_torch(), rw.Group.borrow_torch()]
    for group in groups:
        time.sleep(0.3 * rank)  # Rank 0 leaves a mark.
        group.all(True)
    dist.barrier()
    held = [each.num_keys() > count for each, count in zip(stores, before, strict=True)]
    time.sleep(0.3)
    dist.barrier()
    del group, groups
    dist.barrier()
    return held, [each.num_keys() - count for each, count in zip(stores, before, strict=True)]


def test_the_keys_of_dropped_groups_are_removed():
    server = serve_store()
    assert launching.launch(2, making_and_dropping, server.port) == [([True, True], [0, 0])] * 2


def surviving(victim):
    group = rw.Group.from_torch(timeout=60)
    metrics = rw.Metrics(group)
    metrics.sum("x", 10 + group.rank)
    dist.barrier()
    if group.rank == victim:
        time.sleep(0.3)  # The others must be out of the barrier.
        os.kill(os.getpid(), signal.SIGKILL)
    absent = failure_of(metrics.sync).ranks
    survivors = [rank for rank in range(group.size) if rank not in absent]
    store = dist.group.WORLD.get_group_store()
    smaller = rw.Group.from_store(store, survivors.index(group.rank), len(survivors), timeout=60)
    return smaller.gather(metrics.local()["x"]).rows


def test_the_survivors_make_a_smaller_group():
    assert launching.launch(3, surviving, 0, dying=[0]) == [None, [11, 12], [11, 12]]


class PlainStore(dist.Store):
    """It has neither compare_set nor delete_key."""

    def __init__(self, inner):
        super().__init__()
        self.inner = inner

    def clone(self):
        return self

    def set(self, key, value):
        self.inner.set(key, value)

    def get(self, key):
        return self.inner.get(key)

    def check(self, keys):
        return self.inner.check(keys)

    def wait(self, keys, *timeout):
        self.inner.wait(keys, *timeout)


def on_a_plain_store():
    store, rank = PlainStore(dist.distributed_c10d._get_default_store().clone()), dist.get_rank()
    return [rw.Group.from_store(store, rank, 2, timeout=60).gather(rank).rows for _ in range(2)]


def test_a_store_of_ones_own_needs_only_the_plainest_requests():
    assert launching.launch(2, on_a_plain_store) == [[[0, 1]] * 2] * 2


def host_store(listener):
    port = listener.getsockname()[1]
    _server = dist.TCPStore(LOOPBACK, port, is_master=True, master_listen_fd=listener.detach())
    time.sleep(launching.DEADLINE)


def losing_the_store(port, host, when):
    connect, connecting = c10d._gloo, threading.Barrier(2)

    def stop_host():
        os.kill(host, signal.SIGSTOP)
        while Path(f"/proc/{host}/stat").read_text().rpartition(") ")[2][0] != "T":
            time.sleep(0.01)

    def stop_and_connect(store, rank, *rest):
        connecting.wait()
        if rank == 1:
            time.sleep(launching.DEADLINE)
        stop_host()
        return connect(store, rank, *rest)

    def join(rank, timeout):
        rw.Group.from_store(dist.TCPStore(LOOPBACK, port), rank, 2, timeout=timeout)

    def attempt(timeout):
        os.kill(host, signal.SIGCONT)
        if when == "waiting":
            threading.Timer(0.5, stop_host).start()
        else:
            threading.Thread(target=failure_of, args=[lambda: join(1, 2)], daemon=True).start()
        join(0, timeout)

    c10d._gloo = stop_and_connect
    start = time.monotonic()
    error = failure_of(lambda: attempt(2))
    seconds = time.monotonic() - start

    signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Timer(1.5, os.kill, (os.getpid(), signal.SIGINT)).start()
    with pytest.raises(KeyboardInterrupt):
        attempt(3600)
    return error.code, error.ranks, seconds


@pytest.mark.parametrize("when", ["waiting", "connecting"])
def test_a_store_that_stops_meanwhile_holds_up_neither_the_deadline_nor_ctrl_c(when):
    with socket.create_server((LOOPBACK, 0)) as listener:
        port = listener.getsockname()[1]
        host = launching.CONTEXT.Process(target=host_store, args=[listener])
        host.start()
    try:
        [(code, ranks, seconds)] = launching.launch(1, losing_the_store, port, host.pid, when)
    finally:
        host.kill()
    assert (code, ranks) == ("transport_failed", [])
    assert seconds < 2 + 1


def count_batch_threads():
    _group = rw.Group.from_torch()
    count = 0
    for thread in Path("/proc/self/task").iterdir():
        with suppress(ProcessLookupError):  # It has ended.
            count += os.sched_getscheduler(int(thread.name)) == os.SCHED_BATCH
    return count


def test_gloos_one_thread_gets_batch_scheduling_and_no_other_does():
    assert launching.launch(2, count_batch_threads) == [1, 1]
