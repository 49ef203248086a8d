"""A node in QEMU, with a kernel, a page cache and a clock of its own. It has no network, and needs no KVM."""

import json
import shutil
import socket
import subprocess

from support import debian
from support.cluster import ClusterNode
from support.system import ENVIRONMENT, eventually, run

# Runs the host's commands, a line of JSON each.
GUEST = """\
import json, subprocess, tty
port = open("/dev/ttyS1", "r+b", buffering=0)
tty.setraw(port)
port.write(b"{}\\n")
for line in open(port.fileno(), "rb"):
    command, text = json.loads(line)
    done = subprocess.run(command, input=text or "", capture_output=True, text=True, errors="replace")
    with open(port.fileno(), "w", closefd=False) as out:
        print(json.dumps([done.returncode, done.stdout, done.stderr]), file=out)
"""
GUEST_UNIT = "[Service]\nExecStart=python3 -S /guest.py\nEnvironment=HOME=/root\nOOMScoreAdjust=-1000\nNice=-10\n"
# An emulated processor is too slow for the leases, and for probes that run kubectl.
PATIENT_SETTINGS = """\
kube-controller-manager-arg: [leader-elect=false]
kube-scheduler-arg: [leader-elect=false]
kube-apiserver-arg: [watch-cache=false, enable-priority-and-fairness=false]
control-plane-probe-configuration:
- kube-apiserver-startup-initial-delay-seconds=900
- kube-apiserver-readiness-period-seconds=900
- kube-apiserver-liveness-period-seconds=900
"""


class VirtualNode(ClusterNode):
    in_memory = False  # Its disk is made of hard links to the cache.

    def __init__(self, name, **options):
        super().__init__(name, **options)
        self.drive, self.clock = self.state / "disk", "utc"
        self.seed("/guest.py", GUEST)
        self.seed("/etc/systemd/system/guest.service", GUEST_UNIT)
        self.seed("/etc/systemd/system/multi-user.target.d/guest.conf", "[Unit]\nWants=guest.service\n")
        self.seed("/etc/rancher/rke2/config.yaml.d/10-patient.yaml", PATIENT_SETTINGS)
        shutil.rmtree(self.on_disk(f"/etc/systemd/system/{self.unit}.service.d"))  # The sysctls are its own.
        self.on_disk("/etc/systemd/system/systemd-modules-load.service").unlink()

    def make_disk(self):
        tree = self.state / "tree"
        run("cp", "--archive", "--link", debian.machine_root(), tree)
        run("cp", "--archive", "--link", debian.kernel() / "lib/modules", tree / "usr/lib")
        run("cp", "--archive", "--remove-destination", f"{self.state}/changes/.", f"{self.state}/volumes/.", tree)
        run("chroot", tree, "depmod", next((tree / "usr/lib/modules").iterdir()).name)
        run("mke2fs", "-t", "ext4", "-d", tree, self.drive, "12G")
        shutil.rmtree(tree)

    def boot(self):
        if not self.drive.exists():
            self.make_disk()
        port = self.state / "port"
        port.unlink(missing_ok=True)
        self.process = subprocess.Popen([
            *("setpriv", "--pdeathsig=KILL", "qemu-system-x86_64", "-nodefaults", "-display", "none", "-nic", "none"),
            *("-accel", "tcg,thread=multi", "-smp", "2", "-m", "6G", "-rtc", f"base={self.clock}"),
            *("-kernel", next(debian.kernel().glob("boot/vmlinuz-*"))),
            *("-append", "root=/dev/nvme0n1 rw console=ttyS0 quiet mitigations=off init=/lib/systemd/systemd"),
            *("-drive", f"file={self.drive},format=raw,if=none,id=disk,cache=unsafe", "-device", "nvme,drive=disk,serial=1"),
            *("-serial", f"file:{self.state}/console", "-serial", f"unix:{port},server=on"),
        ], env=ENVIRONMENT, stderr=subprocess.DEVNULL)
        connection = socket.socket(socket.AF_UNIX)
        eventually(lambda: connection.connect_ex(str(port)) == 0, "QEMU")
        connection.settimeout(900)
        self.port = connection.makefile("rw")
        self.port.readline()
        return self

    def power_off(self):
        """What the guest's kernel has not yet written to its disk is lost."""
        if self.process:
            self.process.kill()
            self.process.wait()

    def run(self, *command, status=0, input=None):
        command = [str(word) for word in command]
        print(json.dumps([["env", *command], input]), file=self.port, flush=True)
        done = subprocess.CompletedProcess(command, *json.loads(self.port.readline()))
        assert status in (None, done.returncode), done
        return done
