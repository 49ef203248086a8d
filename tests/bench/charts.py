"""The deploy and Helm controllers at 10 and at 100 charts: time until each has its Job, memory, and CPU at rest."""

import os
import time

from support import charts
from support.cluster import ClusterNode
from support.system import eventually

REST_SECONDS = 60
# As large as a typical chart of RKE2's, in base64.
BALLAST = "{{/* " + os.urandom(40_000).hex() + " */}}\n"


def cpu_seconds(node):
    fields = node.read(f"/proc/{node.main_pid(node.unit)}/stat").split()
    return (int(fields[13]) + int(fields[14])) / os.sysconf("SC_CLK_TCK")


def resident_mib(node):
    return int(node.sh(f"awk '/^Pss:/ {{print $2}}' /proc/{node.main_pid(node.unit)}/smaps_rollup").stdout) / 1024


def measure(node, count):
    node.sh("mkdir -p /root/new")
    for number in range(count):
        node.write(f"/root/new/c{number}.yaml", charts.inline(f"c{number}", template=BALLAST))
    began, used = time.monotonic(), cpu_seconds(node)
    node.sh(f"mv /root/new {charts.MANIFESTS}/c{count}")
    eventually(lambda: len(node.kubectl("get", "jobs", "--all-namespaces", "--output=name").stdout.split()) == count, "the Jobs", limit=600)
    took, used = time.monotonic() - began, cpu_seconds(node) - used
    now = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
    conditions = ", ".join(f'{{"type": "{kind}", "status": "True"}}' for kind in ("SuccessCriteriaMet", "Complete"))
    done = f'{{"status": {{"startTime": "{now}", "completionTime": "{now}", "succeeded": 1, "conditions": [{conditions}]}}}}'
    for name in charts.jobs(node):
        node.kubectl("patch", "--namespace=kube-system", f"job/{name}", "--subresource=status", "--patch", done)
    time.sleep(35)
    resting = cpu_seconds(node)
    time.sleep(REST_SECONDS)
    resting = (cpu_seconds(node) - resting) / REST_SECONDS
    print(f"{count:3} charts: Jobs after {took:.1f} s, with {used:.2f} s of CPU; at rest {resting:.2%} of a core, {resident_mib(node):.0f} MiB")


if __name__ == "__main__":
    for count in (0, 10, 100):
        with ClusterNode("bench") as server:
            # No pod runs, as Helm itself is not what is measured. The Jobs are marked complete.
            server.install().configure("kube-controller-manager-arg: ['controllers=*,-job']\n")
            server.start()
            server.wait_ready()
            measure(server, count)
