"""A throwaway machine: real systemd on a fresh Debian 12, in namespaces of its own.

It shares the host's kernel and nothing else. Its network leads only to other such machines. This keeps
accidents away from the host; it is no security boundary.
"""

import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import uuid
from pathlib import Path

from support import cgroups, debian
from support.system import ENVIRONMENT, SOURCE, eventually, network_of, run

# Kept off the root's overlay, on which containerd could not mount its own.
VOLUMES = ("var/lib/rancher", "var/lib/containerd", "var/lib/kubelet")
# A command prefix that drops the caller's environment, and the rights over the kernel's clock, modules and logs.
CONFINED = [
    *("setpriv", "--bounding-set=-sys_time,-sys_module,-sys_rawio,-sys_boot,-syslog,-audit_control,-audit_read"),
    *("env", "--ignore-environment", f"PATH={ENVIRONMENT['PATH']}", "HOME=/root", "LANG=C.UTF-8"),
]
# The kubelet exits unless it can set these, but they belong to the whole kernel. Plain files stand in.
GLOBAL_SYSCTLS = (
    "kernel/keys/root_maxbytes",
    "kernel/keys/root_maxkeys",
    "kernel/panic",
    "kernel/panic_on_oops",
    "vm/overcommit_memory",
    "vm/panic_on_oom",
)
# systemd gives a hardened unit a fresh /proc. This drop-in covers that one as the machine's own is covered.
COVERED_SYSCTLS = "[Service]\nReadOnlyPaths=/proc/sys\nReadWritePaths=/proc/sys/net\n" + "".join(
    f"BindPaths=/run/sysctl/{key}:/proc/sys/{key}\n" for key in GLOBAL_SYSCTLS
)
MASKED_UNITS = (
    "apt-daily-upgrade.timer",
    "apt-daily.timer",
    "dev-hugepages.mount",
    "getty.target",
    "proc-sys-fs-binfmt_misc.automount",
    "sys-fs-fuse-connections.mount",
    "sys-kernel-config.mount",
    "sys-kernel-debug.mount",
    "sys-kernel-tracing.mount",
    "systemd-binfmt.service",
    "systemd-journald-audit.socket",
    "systemd-modules-load.service",
)
# eth0 is a bridge, so that it exists without a peer and takes any number of them.
NETWORK_UNIT = """\
[Unit]
DefaultDependencies=no
Before=sysinit.target cloud-init-local.service
[Service]
Type=oneshot
ExecStart=ip link add eth0 address 02:00:00:00:00:{number:02x} up type bridge
ExecStart=ip address add 10.99.0.{number}/24 dev eth0
ExecStart=ip route add default via 10.99.0.254
"""


class Machine:
    running = []  # For the report of a failed test.
    # On one disk, a machine that imports its images stalls the others' etcd until their controllers exit.
    # Benchmarks use the disk.
    in_memory = True

    def __init__(self, name, number=1):
        self.name, self.address = name, f"10.99.0.{number}"
        self.state = Path(tempfile.mkdtemp(prefix=f"podstage-{name}-", dir="/var/tmp"))
        self.process = self.pid = None
        self.groups = []
        if self.in_memory:
            run("mount", "--types=tmpfs", "--options=mode=700,size=20G", "machine", self.state)
        (self.state / "work").mkdir()
        self.seed("/etc/hostname", name)
        self.seed("/etc/hosts", f"127.0.0.1 localhost\n::1 localhost\n{self.address} {name}\n")
        self.seed("/etc/resolv.conf", f"nameserver {self.address}\n")  # Nothing listens, so look-ups fail at once.
        self.seed("/etc/machine-id", uuid.uuid4().hex + "\n")
        self.seed("/etc/systemd/journald.conf.d/test.conf", "[Journal]\nReadKMsg=no\nAudit=\n")
        self.seed("/etc/systemd/system/eth0.service", NETWORK_UNIT.format(number=number))
        self.seed("/etc/systemd/system/sysinit.target.d/eth0.conf", "[Unit]\nRequires=eth0.service\n")
        for role in ("server", "agent"):
            self.seed(f"/etc/systemd/system/podstage-{role}.service.d/test.conf", COVERED_SYSCTLS)
        for unit in MASKED_UNITS:
            self.on_disk(f"/etc/systemd/system/{unit}").symlink_to("/dev/null")
        # Without a seed folder cloud-init stays off. It never looks for a metadata service.
        settings = "datasource_list: [NoCloud]\nnetwork: {config: disabled}\nlocale: false\n"
        self.seed("/etc/cloud/cloud.cfg.d/99-test.cfg", settings)
        self.seed("/etc/cloud/cloud-init.disabled", "")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.destroy()

    def destroy(self):
        self.power_off()
        if self.state.is_mount():
            run("umount", "--lazy", self.state)
        shutil.rmtree(self.state)

    def on_disk(self, path):
        """Where the host keeps the machine's own copy of `path`. For use while the machine is off."""
        relative = Path(path).relative_to("/")
        place = self.state / ("volumes" if any(map(relative.is_relative_to, VOLUMES)) else "changes") / relative
        place.parent.mkdir(parents=True, exist_ok=True)
        return place

    def seed(self, path, text):
        self.on_disk(path).write_text(text)

    def seed_cloud_init(self, user_data):
        self.on_disk("/etc/cloud/cloud-init.disabled").unlink()
        self.seed("/var/lib/cloud/seed/nocloud/meta-data", f"instance-id: {self.name}\nlocal-hostname: unnamed\n")
        self.seed("/var/lib/cloud/seed/nocloud/user-data", user_data)

    def boot(self):
        self.groups = cgroups.create()
        command = [
            *cgroups.joining(self.groups),
            *("setpriv", "--pdeathsig=KILL"),  # The machine ends with this process, however that ends.
            *("unshare", "--kill-child", "--pid", "--mount", "--net", "--uts", "--ipc", "--cgroup"),
            *(sys.executable, "-B", "-m", "support.machine_boot", debian.machine_root(), self.state),
        ]
        pid_file, console = self.state / "pid", self.state / "console"
        pid_file.write_text("")
        with console.open("a") as log:
            streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
            self.process = subprocess.Popen(command, cwd=SOURCE / "tests", env=ENVIRONMENT, **streams)

        def systemd_runs():
            assert self.process.poll() is None, f"{self.name} did not boot:\n{console.read_text()}"
            self.pid = pid_file.read_text()
            # Until then the process may still have the host's root, and commands would run there.
            return self.pid and Path(f"/proc/{self.pid}/comm").read_text() == "systemd\n"

        eventually(systemd_runs, f"{self.name} to boot")
        eventually(lambda: self.succeeds("systemctl", "is-active", "dbus.service"), f"{self.name}'s systemd")
        self.running.append(self)
        return self

    def power_off(self):
        """As pulling the plug would. With its first process, the kernel ends the rest and drops mounts and links."""
        if self in self.running:
            self.running.remove(self)
        if self.process and self.process.poll() is None:
            os.kill(int(self.pid or self.process.pid), signal.SIGKILL)
            self.process.wait()
        cgroups.remove(self.groups)
        self.pid = None

    def reboot(self):
        self.power_off()
        self.boot()

    def connect(self, other):
        """Put a cable between two machines."""
        ends = f"to-{other.address}", f"to-{self.address}"
        run("ip", "link", "add", ends[0], "netns", self.pid, "type", "veth", "peer", ends[1], "netns", other.pid)
        for machine, end in zip((self, other), ends):
            machine.run("ip", "link", "set", end, "master", "eth0", "up")

    def network(self):
        """Sockets that this thread makes meanwhile are in the machine's network."""
        return network_of(self.pid)

    def run(self, *command, **options):
        """Run a command as root in the machine; the options are those of system.run."""
        inside = cgroups.joining(own.group for own in cgroups.memberships(self.pid))
        return run(*inside, "nsenter", "--all", f"--target={self.pid}", *CONFINED, *command, **options)

    def sh(self, script, **options):
        return self.run("sh", "-euc", script, **options)

    def succeeds(self, *command):
        return self.run(*command, status=None).returncode == 0

    def exists(self, path):
        return self.succeeds("test", "-e", path)

    def read(self, path):
        return self.run("cat", path).stdout

    def write(self, path, text, mode="644"):
        self.run("install", "-D", f"--mode={mode}", "/dev/stdin", path, input=text)

    def copy(self, host_path, path):
        with open(host_path, "rb") as source:
            self.run("sh", "-c", 'mkdir -p "${1%/*}" && cat >"$1"', "sh", path, stdin=source)

    def main_pid(self, unit):
        return self.run("systemctl", "show", "--value", "--property=MainPID", unit).stdout.strip()

    def journal(self, *arguments):
        lines = self.run("journalctl", "--all", "--output=json", *arguments).stdout.splitlines()
        return [json.loads(line) for line in lines]

    def diagnosis(self):
        script = """
            journalctl --no-pager --output=short-monotonic --lines=80 --identifier=podstage
            journalctl --no-pager --output=short-monotonic --lines=25 -t podstage-kubelet -t podstage-containerd
            journalctl --no-pager --output=short-monotonic --lines=25 _PID=1
            systemctl --no-pager --failed
            grep --no-messages WARN /var/log/cloud-init.log
            tail --lines=3 /var/log/cloud-init-output.log /var/log/pods/*/*/*.log
        """
        return self.run("sh", "-c", f"({script}) | cut -c1-400", status=None).stdout
