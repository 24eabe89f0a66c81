"""A worker of torchrun. Rank 1 and then rank 0 crash while the others are making the group."""

import os
import signal
import time
from pathlib import Path

import torch.distributed as dist

import rankwise as rw

attempt = int(os.environ["TORCHELASTIC_RESTART_COUNT"])
dist.init_process_group("gloo")
if dist.get_rank() == 1 - attempt:
    time.sleep(1)  # For the others to leave their keys.
    os.kill(os.getpid(), signal.SIGKILL)
ranks = rw.Group.from_torch(timeout=30).gather(dist.get_rank()).rows
Path(f"attempt {attempt}, rank {dist.get_rank()}").write_text(str(ranks))
