"""Runs torchrun with its store on loopback alone: loopback_torchrun.py PROCESSES PROGRAM [ARG...]

torchrun listens on every interface and has no flag against that. It does share a server that its
process already has on the same port, so this starts one first.
"""

import os
import socket
import sys

from torch.distributed import TCPStore  # type: ignore[attr-defined]  # Public, but not in __all__.
from torch.distributed.run import main as torchrun

LOOPBACK = "127.0.0.1"


def serve_store() -> TCPStore:
    listener = socket.create_server((LOOPBACK, 0))
    port = listener.getsockname()[1]
    return TCPStore(
        LOOPBACK, port, is_master=True, multi_tenant=True, master_listen_fd=listener.detach()
    )


def main(processes: str, *command: str) -> None:
    # c10d asks DNS for the name of each connection, and a query that is lost costs five seconds.
    os.environ["RES_OPTIONS"] = "attempts:0"
    server = serve_store()
    os.environ.update(GLOO_SOCKET_IFNAME="lo", OMP_NUM_THREADS="1")
    address = [f"--master-addr={LOOPBACK}", f"--master-port={server.port}"]
    torchrun([f"--nproc-per-node={processes}", *address, "--no-python", *command])


if __name__ == "__main__":
    if len(sys.argv) < 3 or not sys.argv[1].isdigit():
        sys.exit(__doc__)
    main(*sys.argv[1:])
