"""Runs a test's body on each of several real ranks, which stay up from one test to the next."""

import atexit
import functools
import importlib
import logging
import os
import shutil
import tempfile
import traceback
import warnings
from multiprocessing.connection import wait
from pathlib import Path

import pytest
import torch.distributed as dist

import launching
import rankwise as rw

launching.preload("pytest", "lightning.pytorch", "pytorch_lightning", "rankwise.lightning")


def serve(connection):
    home = Path.cwd()
    logging.disable(logging.INFO)
    while True:
        number, module, name, arguments = connection.recv()
        # All ranks share one folder, which is new for each test.
        (home / str(number)).mkdir(exist_ok=True)
        os.chdir(home / str(number))
        try:
            with warnings.catch_warnings(action="ignore"):
                warnings.simplefilter("error", rw.GuessWarning)
                getattr(importlib.import_module(module), name).body(**arguments)
            connection.send(None)
        except BaseException as error:
            *_, (frame, _) = traceback.walk_tb(error.__traceback__)
            names = "".join(f"\n  {k} = {v!r:.600}" for k, v in frame.f_locals.items())
            connection.send(f"On rank {dist.get_rank()}:\n{traceback.format_exc()}{names}")


class Ranks:
    def __init__(self, size):
        self._folder = Path(tempfile.mkdtemp())
        self._tests = 0
        self._connections, self._processes = [], []
        for rank in range(size):
            ours, theirs = launching.CONTEXT.Pipe()
            arguments = self._folder, rank, size, serve, (theirs,)
            process = launching.CONTEXT.Process(target=launching.run_rank, args=arguments)
            process.start()
            theirs.close()
            self._connections.append(ours)
            self._processes.append(process)
        atexit.register(self.end)

    def first_failure(self, body, arguments):
        self._tests += 1
        for connection in self._connections:
            connection.send((self._tests, body.__module__, body.__name__, arguments))
        waiting = list(self._connections)
        while waiting:
            if not (ready := wait(waiting, launching.DEADLINE)):
                return "The ranks hang."
            waiting.remove(ready[0])
            try:
                if failure := ready[0].recv():
                    return failure
            except EOFError:
                return "A rank has died."
        return None

    def end(self):
        for process in self._processes:
            process.kill()
        shutil.rmtree(self._folder, ignore_errors=True)


STANDING = {}


def on_ranks(*sizes, **variants):
    """Each keyword has the values of one argument of the test. A GuessWarning is an error."""

    def decorate(body):
        def test(world, arguments):
            ranks = STANDING[world] = STANDING.get(world) or Ranks(world)
            if failure := ranks.first_failure(body, arguments):
                STANDING.pop(world).end()  # They may be out of step.
                pytest.fail(failure, pytrace=False)

        test.body = body
        cases = [pytest.param({k: v}, id=str(v)) for k, values in variants.items() for v in values]
        marks = [
            pytest.mark.parametrize("arguments", cases or [pytest.param({}, id="ranks")]),
            pytest.mark.parametrize("world", sizes),
        ]
        return functools.reduce(lambda marked, mark: mark(marked), marks, test)

    return decorate
