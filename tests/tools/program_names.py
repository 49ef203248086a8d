"""Writes config/program-names.tsv from the real programs: `cd tests && python3 -m tools.program_names`.

A row is a name that a program knows, its type, and the first and last minor version to know it so. The first run builds
the newest versions from their Go modules, which takes half an hour.
"""

import itertools
import re
import shutil
import ssl
import subprocess
import urllib.request
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor

from support import go_modules
from support.cache import cached, download
from support.go_modules import KUBERNETES_PROGRAMS
from support.system import SOURCE, eventually, isolate_network, run

TABLE = SOURCE / "config/program-names.tsv"
PACKAGED = ["1.30.3", "1.31.4", "1.32.3", "1.33.4", "1.34.3"]
BUILT = ["1.35.4", "1.36.3"]
ETCD = ["3.5.21", "3.6.8"]
# By the word in --help, or by the Go type. Any other is "any", and is not checked.
TYPES = {
    "bool": ["", "bool"],
    "text": ["string"],
    "int": ["int", "int64"],
    "int32": ["int32"],
    "level": ["Level"],
    "uint": ["uint", "uint16", "uint32", "uint64"],
    "float": ["float", "float32", "float64"],
    "duration": ["duration", "metav1.Duration", "time.Duration"],
    "quantity": ["quantity"],
    "ip": ["ip"],
    "list": ["strings", "[]string"],
    "pairs": ["mapStringString", "map[string]string", "map[string]bool"],
}
# --help leaves out most deprecated flags. These, and those of the other minors, count if the program takes them.
UNLISTED = """
    admission-control apiserver-count cloud-config cloud-provider enable-logs-handler kubelet-port
    kubelet-read-only-port storage-versions etcd-quorum-read experimental-encryption-provider-config
    cloud-provider-gce-l7lb-src-cidrs cloud-provider-gce-lb-src-cidrs allow-untagged-cloud node-sync-period
    horizontal-pod-autoscaler-upscale-delay horizontal-pod-autoscaler-downscale-delay pod-eviction-timeout
    enable-taint-manager volume-host-cidr-denylist volume-host-allow-local-loopback deleting-pods-qps
    deleting-pods-burst register-retry-count node-eviction-rate healthz-port metrics-port default-watch-cache-size
    application-metrics-count-limit boot-id-file container-hints containerd containerd-namespace enable-load-reader
    event-storage-age-limit event-storage-event-limit global-housekeeping-interval housekeeping-interval
    log-cadvisor-usage machine-id-file storage-driver-buffer-duration storage-driver-db storage-driver-host
    storage-driver-password storage-driver-secure storage-driver-table storage-driver-user
""".split()


def programs_of(version):
    def make(folder):
        packages = [f"kubernetes-{part}={version}" for part in ("server", "node")]
        micromamba = shutil.which("micromamba")
        download(micromamba, "create", "--yes", "--prefix", folder / "env", "--channel", "conda-forge", *packages)

    return go_modules.kubernetes(version) if version in BUILT else cached(f"kubernetes-flags-{version}", make) / "env/bin"


def type_of(word):
    return next((name for name, words in TYPES.items() if word in words), "any")


def answer(program, *arguments):
    result = run(program, *arguments, status=None)
    return result.stdout + result.stderr


def side_by_side(work, items):
    with ThreadPoolExecutor(2) as pool:
        return {item: result for item, result in zip(items, pool.map(work, items)) if result}


def listed_flags(program):
    """With dashes for underscores, which the programs take alike."""
    found = re.findall(r"^(?:  -\w, | {6})--([\w-]+)(?: (\S+))?", run(program, "--help").stdout, re.MULTILINE)
    flags = {name.replace("_", "-"): type_of(word) for name, word in found}
    # Eviction thresholds have the same word as other pairs, but take `<` for `=`.
    with_less = [name for name in flags if flags[name] == "pairs" and "malformed" in answer(program, f"--{name}=a=b", "--help")]
    return flags | dict.fromkeys(with_less, "thresholds")


def takes(program, flag):
    return "unknown flag" not in answer(program, f"--{flag}=0", "--help")


def listed_gates(folder):
    helps = "".join(run(folder / program, "--help").stdout for program in KUBERNETES_PROGRAMS)
    return set(re.findall(r"(\w+)=true\|false \(", helps))


def reported_gates(folder):
    """--help leaves out the gates that are locked, but the metrics name all."""
    flags = ["--master=http://127.0.0.1:1", "--authorization-always-allow-paths=/metrics", "--leader-elect=false"]

    def metrics():
        try:
            return urllib.request.urlopen("https://127.0.0.1:10259/metrics", context=ssl._create_unverified_context()).read()
        except OSError:
            return None

    with subprocess.Popen([folder / "kube-scheduler", *flags], stderr=subprocess.DEVNULL, env={}) as scheduler:
        try:
            return set(re.findall(r'kubernetes_feature_enabled\{name="(\w+)"', eventually(metrics, "metrics").decode()))
        finally:
            scheduler.kill()


def gate_type(folder, gate):
    """The one value of a locked gate, "bool" for a free one, and None for one that is not known."""
    said = answer(folder / "kube-apiserver", f"--feature-gates={gate}=false", "--version")
    if "unrecognized feature gate" in said:
        return None
    if "is locked to" not in said:
        said = answer(folder / "kube-apiserver", f"--feature-gates={gate}=true", "--version")
    locked = re.search(r"is locked to (true|false)", said)
    return locked[1] if locked else "bool"


def plugins(folder):
    text = run(folder / "kube-apiserver", "--help").stdout
    return dict.fromkeys(re.search(r"list of admission plugins: ([\w, ]+)\.", text)[1].split(", "), "any")


def fields(file, *structs):
    """Of a configuration file, which no --help describes."""
    bodies = [re.search(rf"^type {name} struct {{.*?^}}", file.read_text(), re.MULTILINE | re.DOTALL)[0] for name in structs]
    found = re.findall(r'^\t\w+\s+\*?(\S+)\s+`json:"(\w[\w-]*)', "\n".join(bodies), re.MULTILINE)
    return {name: type_of(word) for word, name in found}


def rows_of(program, kind, by_minor):
    minors = list(by_minor)
    for name in sorted(set().union(*by_minor.values())):
        for type_name, same in itertools.groupby(minors, lambda minor: by_minor[minor].get(name)):
            same = list(same)
            if type_name:
                yield "\t".join([program, kind, name, type_name, same[0], same[-1]])


def main():
    found = defaultdict(dict)
    folders = {}
    for version in PACKAGED + BUILT:
        minor = version.rpartition(".")[0]
        folders[minor] = programs_of(version)
        source = go_modules.source("k8s.io/kubelet", f"v0{version[1:]}") / "config/v1beta1/types.go"
        found["kubelet", "field"][minor] = fields(source, "KubeletConfiguration")
    for version in ETCD:
        source = go_modules.source("go.etcd.io/etcd/server/v3", f"v{version}") / "embed/config.go"
        found["etcd", "field"][version.rpartition(".")[0]] = fields(source, "Config", "configJSON")
    isolate_network()
    for program in KUBERNETES_PROGRAMS:
        listed = {minor: listed_flags(folder / program) for minor, folder in folders.items()}
        candidates = set(UNLISTED).union(*listed.values())
        for minor, folder in folders.items():
            unlisted = list(candidates - listed[minor].keys())
            found[program, "flag"][minor] = listed[minor] | side_by_side(lambda flag: takes(folder / program, flag) and "any", unlisted)
    free = {minor: listed_gates(folder) for minor, folder in folders.items()}
    candidates = set().union(*free.values(), *map(reported_gates, folders.values()))
    for minor, folder in folders.items():
        others = side_by_side(lambda gate: gate_type(folder, gate), list(candidates - free[minor]))
        found["kubernetes", "gate"][minor] = dict.fromkeys(free[minor], "bool") | others
        found["kube-apiserver", "plugin"][minor] = plugins(folder)
    rows = [row for (program, kind), by_minor in sorted(found.items()) for row in rows_of(program, kind, by_minor)]
    TABLE.write_text("\n".join(["program\tkind\tname\ttype\tfirst\tlast", *rows]) + "\n")


if __name__ == "__main__":
    main()
