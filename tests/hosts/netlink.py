"""The few things that the `ip` program would do, which is not on every machine or on conda-forge.

Each acts on the network namespace that this process is in. The numbers are those of rtnetlink(7).
"""

import os
import socket
import struct

NEW_LINK, NEW_ADDRESS = 16, 20
REQUEST_AND_ACKNOWLEDGE, CREATE = 0x5, 0x600
NAME, MASTER, LINK_INFO, NAMESPACE_FD = 3, 10, 18, 28
KIND, KIND_DATA, PEER = 1, 2, 1
LOCAL_ADDRESS = 2
UP, NO_ARP = 0x1, 0x80


def attribute(kind, data):
    return struct.pack("HH", 4 + len(data), kind) + data + bytes(-len(data) % 4)


def request(kind, body, flags=0):
    header = struct.pack("IHHII", 16 + len(body), kind, REQUEST_AND_ACKNOWLEDGE | flags, 1, 0)
    with socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, socket.NETLINK_ROUTE) as kernel:
        kernel.send(header + body)
        (error,) = struct.unpack_from("i", kernel.recv(4096), 16)
    if error:
        raise OSError(-error, os.strerror(-error))


def link(name, flags=0):
    return struct.pack("BHiII", 0, 0, 0, flags, UP | NO_ARP) + attribute(NAME, f"{name}\0".encode())


def add_bridge(name):
    request(NEW_LINK, link(name, UP) + attribute(LINK_INFO, attribute(KIND, b"bridge")), CREATE)


def add_cable(name, other_end, namespace):
    """A veth pair, whose other end is in the namespace with that file descriptor."""
    peer = link(other_end) + attribute(NAMESPACE_FD, struct.pack("I", namespace))
    info = attribute(KIND, b"veth") + attribute(KIND_DATA, attribute(PEER, peer))
    request(NEW_LINK, link(name) + attribute(LINK_INFO, info), CREATE)


def set_link(name, flags, bridge=None):
    """Without a bridge, this takes it out of the one that it is in."""
    index = socket.if_nametoindex(bridge) if bridge else 0
    request(NEW_LINK, link(name, flags) + attribute(MASTER, struct.pack("I", index)))


def add_address(name, address):
    header = struct.pack("BBBBI", socket.AF_INET, 24, 0, 0, socket.if_nametoindex(name))
    request(NEW_ADDRESS, header + attribute(LOCAL_ADDRESS, socket.inet_aton(address)), CREATE)
