"""Writes config/kubernetes-flags.tsv from the real programs: `cd tests && python3 -m tools.flag_names`."""

import re
import shutil

from support.cache import cached, download
from support.system import SOURCE, isolate_network, run

TABLE = SOURCE / "config/kubernetes-flags.tsv"
VERSIONS = ["1.30.3", "1.31.4", "1.32.3", "1.33.4", "1.34.3"]
PROGRAMS = ["kube-apiserver", "kube-controller-manager", "kube-scheduler", "kube-proxy", "kubelet"]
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


def download_binaries(version):
    def make(folder):
        packages = [f"kubernetes-{part}={version}" for part in ("server", "node")]
        micromamba = shutil.which("micromamba")
        download(micromamba, "create", "--yes", "--prefix", folder / "env", "--channel", "conda-forge", *packages)

    return cached(f"kubernetes-flags-{version}", make) / "env/bin"


def listed_flags(program):
    """With dashes for underscores, which the programs take alike."""
    names = re.findall(r"^(?:  -\w, | {6})--([\w-]+)", run(program, "--help").stdout, re.MULTILINE)
    return {name.replace("_", "-") for name in names}


def takes(program, flag):
    answer = run(program, f"--{flag}=0", "--help", status=None)
    return "unknown flag" not in answer.stdout + answer.stderr


def main():
    folders = {version.rpartition(".")[0]: download_binaries(version) for version in VERSIONS}
    isolate_network()
    rows = ["minor\tprogram\tflags"]
    for program in PROGRAMS:
        listed = {minor: listed_flags(folder / program) for minor, folder in folders.items()}
        candidates = set(UNLISTED).union(*listed.values())
        for minor, folder in folders.items():
            hidden = {flag for flag in candidates - listed[minor] if takes(folder / program, flag)}
            names = sorted(listed[minor] | hidden)
            rows.append(f"{minor}\t{program}\t{' '.join(names)}")
    TABLE.write_text("\n".join(rows) + "\n")


if __name__ == "__main__":
    main()
