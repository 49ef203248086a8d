"""Several servers on one switch, and a client that writes to whichever answers."""

import http.client
import itertools
import json
import socket
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from support.node import DATA
from support.supervisor import tls
from support.system import eventually, network_of, run

PASSWORD = "a-password-for-tests"
CONFIG_MAPS = "/api/v1/namespaces/kube-public/configmaps"


class Switch:
    """A network of its own, so that it outlives any machine. The test's client is there too."""

    def __enter__(self):
        self.process = subprocess.Popen(["setpriv", "--pdeathsig=KILL", "unshare", "--net", "sleep", "inf"])
        self.pid, self.ports = self.process.pid, itertools.count()
        eventually(lambda: Path(f"/proc/{self.pid}/comm").read_text() == "sleep\n", "the switch")
        self.ip("link", "add", "eth0", "address", "02:00:00:00:00:fa", "up", "type", "bridge")
        self.ip("address", "add", "10.99.0.250/24", "dev", "eth0")
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()

    def ip(self, *arguments):
        run("nsenter", "--net", f"--target={self.pid}", "ip", *arguments)

    def plug(self, machine):
        port = f"port-{next(self.ports)}"
        self.ip("link", "add", port, "master", "eth0", "up", "type", "veth", "peer", "to-switch", "netns", machine.pid)
        machine.run("ip", "link", "set", "to-switch", "master", "eth0", "up")
        return machine


class Writer:
    """Writes numbered objects, each to the first server that takes it. It also notes when no API server answers."""

    def __init__(self, switch, servers):
        self.switch, self.addresses = switch, [server.address for server in servers]
        self.context = tls(servers[0].disk.data / "server/tls/client-admin")
        self.acknowledged, self.silences, self.longest_gap = set(), [], 0
        self.ended, self.thread = threading.Event(), threading.Thread(target=self.work)

    def __enter__(self):
        self.thread.start()
        return self

    def __exit__(self, *_):
        self.ended.set()
        self.thread.join()

    def status_at(self, address, path, body=None):
        with suppress(OSError, http.client.HTTPException):
            connection = http.client.HTTPSConnection(address, 6443, timeout=10, context=self.context)
            connection.sock = self.context.wrap_socket(socket.create_connection((address, 6443), timeout=1))
            connection.sock.settimeout(10)
            connection.request("POST" if body else "GET", path, body, {"Content-Type": "application/json"})
            return connection.getresponse().status
        return None

    def work(self):
        last = time.monotonic()
        with network_of(self.switch.pid):
            for number in itertools.takewhile(lambda _: not self.ended.wait(0.3), itertools.count()):
                body = json.dumps({"metadata": {"name": f"w-{number}"}})
                if self.status_at(self.addresses[0], CONFIG_MAPS, body) == 201:
                    self.acknowledged.add(f"w-{number}")
                    self.longest_gap, last = max(self.longest_gap, time.monotonic() - last), time.monotonic()
                    continue
                self.addresses.append(self.addresses.pop(0))
                if not any(self.status_at(address, "/version") == 200 for address in self.addresses):
                    self.silences.append(time.strftime("%X"))

    def assert_nothing_is_lost(self, server):
        count = len(self.acknowledged)
        eventually(lambda: len(self.acknowledged) > count, "a new write")
        acknowledged = set(self.acknowledged)
        assert acknowledged <= {one["metadata"]["name"] for one in server.wait_for(f"--raw={CONFIG_MAPS}")["items"]}
        assert not self.silences
        print(f"{len(acknowledged)} writes; the longest wait for one was {self.longest_gap:.1f} s")


def side_by_side(action, machines):
    with ThreadPoolExecutor(len(machines)) as pool:
        return list(pool.map(action, machines))


def join_at(first, machine):
    machine.configure(f"server: https://{first.address}:9345\ntoken: {PASSWORD}\n", "10-cluster.yaml")
    return machine


def members_of(server):
    """The role of each healthy member, by its Node."""
    done = server.podstage("etcd", "members", "--json", status=None)
    return {one["node"]: one["role"] if one["healthy"] else None for one in json.loads(done.stdout or "[]")}


def wait_for_cluster(servers):
    def is_whole(members):
        return members.keys() == {server.name for server in servers} and set(members.values()) <= {"leader", "follower"}

    for server in servers:
        server.wait_active()
    eventually(lambda: is_whole(members_of(servers[0])), "every server to vote")
    for server in servers:
        eventually(lambda: server.kubectl("get", "--raw=/readyz", status=None).stdout == "ok", f"the API of {server.name}")
        server.wait_ready()


def reload_everywhere(servers, text, status):
    """Returns what each has said."""
    for server in servers:
        server.configure(text, "50-change.yaml")
    return side_by_side(lambda server: server.podstage("reload", status=status, timeout=900).stderr, servers)


def wipe(server):
    """As the message of a removed server says."""
    server.run("podstage-stop-pods")
    server.sh(f"rm -r {DATA}/server/db/etcd")
