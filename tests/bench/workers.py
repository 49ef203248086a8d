"""A worker's first boot and its memory, a tunnel's throughput, and many workers that join at once.

With $RKE2, RKE2 itself takes turns with podstage in all but the last.
"""

import argparse
import json
import statistics
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from bench.boot import BESIDE_RKE2, REST, mebibytes_of
from bench.images import verdict
from support import bundle, kubernetes, openssl
from support.cluster import ClusterNode
from support.joining import point_at
from support.machine import Machine
from support.node import DATA
from support.stock import CNI, StockNode
from support.supervisor import Tunnel, ask, connect_through, dial, node_headers, signing_request
from support.system import eventually, isolate_network, resident_mebibytes, settle_machine

TARGETS = {"ready": 3, "add-on": 3, "memory": 3, "tunnel": 1}
# The worker's CNI file is there from the start. On a real node a pod like this one writes it, and Ready waits for that.
ADD_ON = """
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: add-on}
spec:
  selector: {matchLabels: {app: add-on}}
  template:
    metadata: {labels: {app: add-on}}
    spec:
      nodeSelector: {kubernetes.io/hostname: worker}
      hostNetwork: true
      tolerations: [{operator: Exists}]
      containers: [{name: sleep, image: "rancher/addon-0:v1", command: [/bin/sleep, inf]}]
"""
STREAM = 2**31
SOURCE_OF_ZEROS = f"""
import socket
connection, block = socket.create_server(("", 8000)).accept()[0], bytes(2**20)
connection.recv(1)
for _ in range({STREAM // 2**20}):
    connection.sendall(block)
"""


def machine(name, number, role, program, large=False):
    node = StockNode(name, number, role, large) if BESIDE_RKE2 else ClusterNode(name, number, role=role)
    node.tarball = bundle.benchmark() if large and not BESIDE_RKE2 else node.tarball
    node.program = program
    return node


def started_server(server):
    server.install().run("rm", "-f", f"{DATA}/server/manifests/cni.yaml")
    server.configure("egress-selector-mode: cluster\n", "30-egress.yaml")  # For a port other than the kubelet's.
    server.start()
    server.wait_for("serviceaccount", "default")
    return server.read(f"{DATA}/server/agent-token").strip()


def megabytes_a_second(server, worker):
    worker.run("systemd-run", "python3", "-c", SOURCE_OF_ZEROS)
    worker.run("iptables", "--insert", "INPUT", "--in-interface", "eth0", "--protocol", "tcp", "--dport", "8000", "--jump", "REJECT")
    eventually(lambda: ":8000" in worker.run("ss", "--listening", "--tcp", "--numeric").stdout, "the source")
    with server.network():
        status, connection = connect_through(f"{worker.address}:8000", server.disk.data / "server/tls/client-kube-apiserver")
    assert status == 200
    started, left, buffer = time.monotonic(), STREAM, bytearray(2**20)
    connection.sendall(b"!")
    while left:
        assert (count := connection.recv_into(buffer)), "the tunnel has lost data"
        left -= count
    return STREAM / 1e6 / (time.monotonic() - started)


def one_worker(program):
    """Under a server of the same program."""
    with machine("server", 1, "server", program) as server, machine("worker", 2, "agent", program, large=True) as worker:
        token = started_server(server)
        server.kubectl("create", "--filename=-", input=ADD_ON)
        worker.install().connect(server)
        worker.write("/etc/cni/net.d/10-pods.conflist", json.dumps(CNI))
        point_at(server, worker, token)
        time.sleep(REST)
        settle_machine()
        started = time.monotonic()
        worker.launch()
        for condition in ("create", "condition=Ready"):
            server.kubectl("wait", "node/worker", "--timeout=280s", f"--for={condition}")
        figures = {"ready": time.monotonic() - started}
        server.kubectl("wait", "daemonset/add-on", "--timeout=280s", "--for=jsonpath={.status.numberReady}=1")
        figures["add-on"] = time.monotonic() - started
        worker.wait_active()
        time.sleep(REST)
        return figures | {"memory": mebibytes_of(worker, program), "tunnel": megabytes_a_second(server, worker)}


def many_workers(count):
    """Each fetches the settings and four certificates, and opens its tunnel. It tries again after a second."""
    with machine("server", 1, "server", "podstage") as server, tempfile.TemporaryDirectory() as folder:
        token, key = started_server(server).rpartition(":")[2], Path(folder, "key")
        openssl.make_key(key)
        request = signing_request(key)

        def insist(path, **options):
            while True:
                with suppress(OSError):
                    if (reply := ask(path, token, **options))[0] == 200:
                        return reply[1]
                time.sleep(1)

        def join(name):
            for path in ("/cacerts", "/v1-rke2/config", "/v1-rke2/client-ca.crt", "/v1-rke2/server-ca.crt"):
                insist(path)
            for leaf in ("serving-kubelet", "client-kube-proxy", "client-rke2-controller", "client-kubelet"):
                certificate = insist(f"/v1-rke2/{leaf}.crt", body=request, headers=node_headers(name))
            Path(folder, f"{name}.crt").write_text(certificate)
            Path(folder, f"{name}.key").symlink_to(key)
            return Tunnel.of_node(dial(Path(folder, name)))

        time.sleep(REST)
        started = time.monotonic()
        with server.network(), ThreadPoolExecutor(count) as pool:
            tunnels = list(pool.map(join, (f"worker-{number}" for number in range(count))))
        seconds = time.monotonic() - started
        assert f"podstage_nodes_with_tunnel {len(tunnels) + 1}" in server.podstage("metrics").stdout
        peak = resident_mebibytes(f"{server.pid}/root/proc/{server.main_pid('podstage-supervisor')}", "VmHWM")
    verdict(f"{count} workers are served in", f"{seconds:.1f} s", "60 s", seconds <= 60)
    verdict("The supervisor's peak memory", f"{peak:.0f} MiB", "200 MiB", peak < 200)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--workers", type=int, default=500)
    options = parser.parse_args()
    kubernetes.download_all()
    isolate_network()
    Machine.in_memory = False
    many_workers(options.workers)
    rounds = {program: [] for program in ("rke2", "podstage") if BESIDE_RKE2 or program == "podstage"}
    for _ in range(options.runs):
        for program, figures in rounds.items():
            figures.append(one_worker(program))
            print(program, {measure: round(value, 2) for measure, value in figures[-1].items()}, flush=True)
    for measure, target in TARGETS.items() if BESIDE_RKE2 and options.runs else ():
        theirs, ours = (statistics.median(one[measure] for one in figures) for figures in rounds.values())
        ratio = ours / theirs if measure == "tunnel" else theirs / ours
        verdict(f"Better in {measure}: {ours:.1f} against {theirs:.1f}", f"{ratio:.1f}x", f"{target}x", ratio >= target)


if __name__ == "__main__":
    main()
