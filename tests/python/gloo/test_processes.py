"""Groups over torch.distributed, on real processes."""

import gc
import os
import signal
import subprocess
import sys

import torch
import torch.distributed as dist
from torch.utils.data import DataLoader

import launching
import rankwise as rw

launching.preload("accelerate", "pytest")


def outcome(call):
    try:
        return call()
    except rw.Error as error:
        return error.code, error.ranks


def making_groups():
    rank = dist.get_rank()
    private, borrowed = rw.Group.from_torch(), rw.Group.borrow_torch()
    found = {"borrowed": borrowed.gather(rank).rows}

    pair = dist.new_group([0, 2])
    found["pair"] = outcome(lambda: rw.Group.from_torch(pair).gather(rank).rows)

    # Rank 0 starts the trainer's collective before ours, and the others after it.
    gradient = torch.ones(1)
    early = dist.all_reduce(gradient, async_op=True) if rank == 0 else None
    with torch.inference_mode():
        found["large"] = [row.sum().item() for row in private.gather(torch.ones(1, 3 << 20)).rows]
    (early or dist.all_reduce(gradient, async_op=True)).wait()
    return found | {"gradient": gradient.item()}


def test_private_borrowed_and_partial_groups():
    for rank, found in enumerate(launching.launch(3, making_groups)):
        assert found == {
            "borrowed": [0, 1, 2],
            "pair": ("invalid_argument", []) if rank == 1 else [0, 2],
            "large": [3 << 20] * 3,
            "gradient": 3,
        }


def accelerate_loaders():
    from accelerate import Accelerator, DataLoaderConfiguration

    group, found = rw.Group.from_torch(), []
    for options in ({}, {"even_batches": False}, {"dispatch_batches": True}):
        accelerator = Accelerator(cpu=True, dataloader_config=DataLoaderConfiguration(**options))
        shuffle = "dispatch_batches" not in options
        loader = accelerator.prepare(DataLoader(range(109), batch_size=12, shuffle=shuffle))
        evaluation = rw.Evaluation(group, size=109)
        for batch, rows in evaluation.over(loader):
            dist.all_reduce(torch.ones(1))  # As a sharded model would.
            rows.mean("x", batch)
            rows.collect("x", batch)
        result = evaluation.finish()
        found.append((result.metrics["x"], result.rows["x"].tolist()))
    return found


def test_loaders_that_an_accelerator_has_prepared():
    assert launching.launch(3, accelerate_loaders) == [[(54, list(range(109)))] * 3] * 3


def accelerate_checkpoint():
    from accelerate import Accelerator

    accelerator, metrics = Accelerator(cpu=True), rw.Metrics(rw.Group.from_torch())
    accelerator.register_for_checkpointing(metrics)
    metrics.total("tokens", 4)
    metrics.sync()
    accelerator.save_state("checkpoint")
    metrics.total("tokens", 100)
    metrics.sync()
    accelerator.load_state("checkpoint")
    return metrics.sync()


def test_an_accelerator_checkpoints_metrics():
    assert launching.launch(2, accelerate_checkpoint) == [{"tokens": 8}] * 2


def losing_rank_1(how):
    group = rw.Group.from_torch(timeout=60) if how == "dies" else None
    dist.barrier()
    if dist.get_rank() == 1:
        os.kill(os.getpid(), signal.SIGKILL if how == "dies" else signal.SIGSTOP)
    if group is None:
        return outcome(lambda: rw.Group.from_torch(timeout=4))
    metrics = rw.Metrics(group)
    metrics.sum("x", 5)
    return outcome(metrics.sync), metrics.local()["x"], outcome(metrics.sync)


def test_a_dead_rank_is_named_and_nothing_is_lost():
    survivor = ("rank_absent", [1]), 5, ("group_closed", [])
    assert launching.launch(3, losing_rank_1, "dies", dying=[1]) == [survivor, None, survivor]


def test_a_rank_that_never_joins_is_named():
    assert launching.launch(2, losing_rank_1, "stalls", dying=[1]) == [("rank_absent", [1]), None]


def output_of(script):
    command = [sys.executable, "-c", script]
    done = subprocess.run(command, capture_output=True, text=True, timeout=launching.DEADLINE)
    assert done.returncode == 0, done.stderr
    assert "Traceback" not in done.stderr
    return done.stdout.split()


WAITING_FOR_EVER = """
import os, signal, threading
import rankwise as rw
from torch.distributed import HashStore

signal.signal(signal.SIGINT, signal.default_int_handler)
store, groups = HashStore(), {}

def connect(rank):
    groups[rank] = rw.Group.from_store(store, rank, 2, timeout=3600)

def interrupted(call):
    # The timer runs only if the wait has released the GIL.
    threading.Timer(1, os.kill, (os.getpid(), signal.SIGINT)).start()
    try:
        call()
    except KeyboardInterrupt:
        return True

other = threading.Thread(target=connect, args=[1])
other.start()
connect(0)
other.join()
rw._core.leak(groups[1])  # So that rank 0's exchange is still pending at exit.
print(interrupted(lambda: rw.Group.from_store(store, 0, 3, timeout=3600)))
print(interrupted(lambda: groups[0].any(True)), groups[0].closed)
"""


def test_ctrl_c_ends_a_wait_and_the_process():
    assert output_of(WAITING_FOR_EVER) == ["True"] * 3


def collect_garbage(_worker):
    gc.collect()


def forking_beside_a_dropped_group():
    gc.disable()
    cycle = [rw.Group.from_torch()]
    cycle.append(cycle)
    del cycle
    options = {"multiprocessing_context": "fork", "worker_init_fn": collect_garbage, "timeout": 60}
    return [int(batch) for batch in DataLoader(range(3), num_workers=1, **options)]


def test_a_forked_worker_may_collect_a_dropped_group():
    assert launching.launch(2, forking_beside_a_dropped_group) == [[0, 1, 2]] * 2


STOPPED_STORE = """
import os, signal, socket, sys, threading, time
import rankwise as rw
from torch.distributed import TCPStore

listener = socket.create_server(("127.0.0.1", 0))
port = listener.getsockname()[1]
if (host := os.fork()) == 0:
    signal.alarm(300)
    server = TCPStore("127.0.0.1", port, is_master=True, master_listen_fd=listener.detach())
    signal.pause()
listener.close()

class KillsHostDuringFinalisation:
    def __del__(self, host=host, kill=os.kill, sleep=time.sleep):
        kill(host, 9)  # The requests that are stuck in the store now return.
        sleep(1)

sys.last_to_go = KillsHostDuringFinalisation()
store = TCPStore("127.0.0.1", port)
os.kill(host, signal.SIGSTOP)
os.waitpid(host, os.WUNTRACED)
try:
    rw.Group.from_store(store, 0, 2, timeout=1)
except rw.TransportError as error:
    print(error.code, "store did not answer" in str(error))

signal.signal(signal.SIGINT, signal.default_int_handler)
threading.Timer(1, os.kill, (os.getpid(), signal.SIGINT)).start()
try:
    rw.Group.from_store(store, 0, 2, timeout=3600)
except KeyboardInterrupt:
    print("interrupted")
"""


def test_a_stopped_store_holds_up_neither_the_deadline_nor_ctrl_c_nor_the_exit():
    assert output_of(STOPPED_STORE) == ["transport_failed", "True", "interrupted"]


EXITING = """
import atexit, sys, threading, time
atexit.register(lambda: print(rw.Group.from_store(store, 0, 1).all(True)))  # After rankwise's own.

import rankwise as rw
from torch.distributed import HashStore

store, groups = HashStore(), {}

def connect(rank, size):
    groups[rank] = rw.Group.from_store(store, rank, size, timeout=3600)

other = threading.Thread(target=connect, args=[1, 2])
other.start()
connect(0, 2)
other.join()
rw._core.leak(groups[1])
threading.Thread(target=groups[0].any, args=[True], daemon=True).start()
threading.Thread(target=connect, args=[2, 3], daemon=True).start()

# Rank 0 waits inside Gloo for rank 1, which never connects, and wakes inside PyTorch's C++.
gloo, alarm = rw._groups.c10d._gloo, HashStore()
rw._groups.c10d._gloo = lambda at, rank, *rest: alarm.get("up") if rank else gloo(at, rank, *rest)
for rank in range(2):
    threading.Thread(target=connect, args=[rank, 2], daemon=True).start()
time.sleep(1)

class SlowsFinalisation:
    def __del__(self, sleep=time.sleep, ring=alarm.set):
        ring("up", "")
        sleep(1)  # The threads wake meanwhile.

sys.last_to_go = SlowsFinalisation()
"""


def test_the_interpreter_exits_while_threads_wait_and_its_exit_handlers_can_make_groups():
    assert output_of(EXITING) == ["True"]


def test_what_is_no_store_is_refused():
    assert outcome(lambda: rw.Group.from_store(None, 0, 1)) == ("invalid_argument", [])
