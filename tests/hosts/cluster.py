"""Hosts on a switch, all in network namespaces of their own. None has a route to anything else."""

import multiprocessing
import os
import signal
import socket
import traceback

import netlink

FORK = multiprocessing.get_context("fork")


def new_network():
    os.unshare(os.CLONE_NEWNET)
    netlink.set_link("lo", netlink.UP)
    return os.open("/proc/self/ns/net", os.O_RDONLY)


class Cluster:
    """Host n has 192.168.77.n+1 on eth0, and 10.9.0.n+1 on side0, which drops every packet.

    Its name is 127.0.1.n+1, which resolves to loopback as a name in Ubuntu's /etc/hosts does.
    Making one moves this process to the switch for good.
    """

    def __init__(self, size):
        os.unshare(os.CLONE_NEWUSER)
        switch = new_network()
        netlink.add_bridge("switch")
        self._hosts, self._processes = [], []
        for host in range(size):
            self._hosts.append(new_network())
            netlink.add_cable("eth0", f"port{host}", switch)
            netlink.add_cable("side0", f"nowhere{host}", switch)
            netlink.add_address("eth0", self.address(host))
            netlink.add_address("side0", f"10.9.0.{host + 1}")
            netlink.set_link("eth0", netlink.UP)
            netlink.set_link("side0", netlink.UP | netlink.NO_ARP)
            os.setns(switch, os.CLONE_NEWNET)
            netlink.set_link(f"port{host}", netlink.UP, bridge="switch")
            netlink.set_link(f"nowhere{host}", netlink.UP)

    @staticmethod
    def address(host):
        return f"192.168.77.{host + 1}"

    @staticmethod
    def name(host):
        return f"127.0.1.{host + 1}"

    def start(self, host, program, environment):
        """Returns the lines that program() writes to file descriptor 1."""
        reading, writing = os.pipe()

        def run():
            os.setns(self._hosts[host], os.CLONE_NEWNET)
            os.unshare(os.CLONE_NEWUTS)
            socket.sethostname(self.name(host))
            os.environ.pop("GLOO_SOCKET_IFNAME", None)
            os.environ.update(environment)
            os.dup2(writing, 1)
            program()

        self._processes.append(FORK.Process(target=run))
        self._processes[-1].start()
        os.close(writing)
        return os.fdopen(reading)

    @staticmethod
    def cut_off(host):
        """Its link stays up, so it learns nothing."""
        netlink.set_link(f"port{host}", netlink.UP, bridge=None)

    def close(self):
        for process in self._processes:
            process.kill()
            process.join()


def on_cluster(size, scenario, deadline=200):
    """Returns scenario(cluster), from another process. Raises OSError if it cannot make one."""
    receiver, sender = FORK.Pipe(duplex=False)

    def run():
        os.setpgid(0, 0)
        try:
            cluster = Cluster(size)
        except OSError as error:
            return sender.send(error)
        try:
            outcome = scenario(cluster)
        except Exception:
            outcome = AssertionError(traceback.format_exc())
        cluster.close()
        return sender.send(outcome)

    process = FORK.Process(target=run)
    process.start()
    sender.close()
    if not receiver.poll(deadline):
        os.killpg(process.pid, signal.SIGKILL)
        raise AssertionError("the scenario hangs")
    outcome = receiver.recv()
    process.join()
    if isinstance(outcome, Exception):
        raise outcome
    return outcome
