"""Runs a function as real ranks on Gloo. They fork from a server that has done the slow imports."""

import gc
import multiprocessing
import os
import pickle
import tempfile
import time
from multiprocessing import forkserver, resource_tracker
from pathlib import Path
from unittest import mock

# Generous, since it only has to turn a hang into a failure.
DEADLINE = 400

# Before PyTorch is imported, which reads them once.
os.environ.update(OMP_NUM_THREADS="1", MKL_NUM_THREADS="1")

CONTEXT = multiprocessing.get_context("forkserver")
PRELOADED = []


def preload(*modules):
    os.environ.update(GLOO_SOCKET_IFNAME="lo")
    PRELOADED.extend([__name__, "torch", "rankwise._groups.c10d", *modules])
    CONTEXT.set_forkserver_preload(PRELOADED)


def fork_the_server():
    """Starts the server as a fork of this process, which has done most of its imports already.

    Call it before any test has started a thread.
    """
    if not PRELOADED:
        return
    import torch

    if torch.backends.cuda.is_built():
        return  # A look at the devices would have spoiled CUDA for every fork.

    def fork(_python, arguments, _descriptors):
        code = arguments[-1]
        server = multiprocessing.get_context("fork").Process(target=exec, args=[code], daemon=True)
        server.start()
        return server.pid

    resource_tracker.ensure_running()
    with mock.patch("multiprocessing.util.spawnv_passfds", fork):
        forkserver.ensure_running()


def run_rank(folder, rank, size, program, arguments):
    import torch.distributed as dist

    gc.freeze()  # Trainers collect garbage often, and would walk all that was imported each time.
    os.environ.update(RANK=str(rank), LOCAL_RANK=str(rank), WORLD_SIZE=str(size))
    os.environ.update(LOCAL_WORLD_SIZE=str(size), MASTER_ADDR="127.0.0.1")
    os.chdir(folder)
    dist.init_process_group("gloo", f"file://{folder}/store", rank=rank, world_size=size)
    (folder / f"result{rank}").write_bytes(pickle.dumps(program(*arguments)))


def launch(size, program, *arguments, dying=()):
    """Each rank's result, and None for those that are meant to die."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        ranks = [
            CONTEXT.Process(target=run_rank, args=(folder, rank, size, program, arguments))
            for rank in range(size)
        ]
        try:
            for process in ranks:
                process.start()
            deadline = time.monotonic() + DEADLINE
            survivors = [process for rank, process in enumerate(ranks) if rank not in dying]
            while any(p.is_alive() for p in survivors) and time.monotonic() < deadline:
                if any(process.exitcode for process in survivors):
                    break
                time.sleep(0.02)
            assert [process.exitcode for process in survivors] == [0] * len(survivors)
        finally:
            for process in ranks:
                if process.is_alive():
                    process.kill()
        return [
            None if rank in dying else pickle.loads((folder / f"result{rank}").read_bytes())
            for rank in range(size)
        ]
