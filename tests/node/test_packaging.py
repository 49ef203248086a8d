"""The Debian package, the rpm, the tarball and the cloud-init examples."""

import re
import shutil

import pytest

from support import archives, bundle, debian, kubernetes
from support.cluster import package
from support.machine import Machine
from support.node import DATA
from support.servers import wait_for_cluster
from support.system import SOURCE, eventually, run

UNITS = sorted(path.name for path in (SOURCE / "systemd").glob("*.service"))


def user_data(name):
    return (SOURCE / "config/cloud-init" / f"{name}.yaml").read_text()


def unit_states(machine):
    return set(machine.run("systemctl", "is-active", *UNITS, status=None).stdout.split())


def test_the_debian_package_is_lintian_clean():
    run("lintian", "--fail-on=error,warning", package())


def test_the_two_roles_have_the_same_unit():
    def unit(role):
        text = (SOURCE / f"systemd/podstage-{role}.service").read_text()
        return re.sub(r"^(Description|Conflicts)=.*", "", text, flags=re.M).replace(role, "ROLE")

    assert unit("server") == unit("agent")


def test_installing_starts_and_enables_nothing_and_brings_the_manuals(new_node):
    node = new_node("installed")
    assert unit_states(node) == {"inactive"}
    assert set(node.run("systemctl", "is-enabled", *UNITS, status=None).stdout.split()) == {"disabled", "static"}
    assert node.run("systemd-analyze", "verify", "--man=no", *UNITS).stderr == ""
    assert "rollback" in node.run("zcat", "/usr/share/man/man1/podstage.1.gz").stdout
    assert "podstage" in node.run("bash", "-c", ". /usr/share/bash-completion/completions/podstage; complete -p").stdout
    assert node.exists("/usr/share/zsh/vendor-completions/_podstage")
    assert node.exists("/usr/share/podstage/config.schema.json")
    assert node.exists("/usr/share/doc/podstage/manual/runbooks.md")
    assert "BSL-1.0" in node.read("/usr/share/doc/podstage/BUNDLED")
    version = node.podstage("--version").stdout.split()[1]
    node.run("dpkg", "--compare-versions", version, "gt", "0.1.0")


def test_a_package_upgrade_restarts_podstage_but_no_pod_and_applies_no_pending_change(server):
    before = server.containers(), server.main_pid("podstage-containerd"), server.main_pid("podstage-kubelet")
    old = server.main_pid(server.unit)
    pending = "/etc/rancher/rke2/config.yaml.d/60-pending.yaml"
    server.write(pending, "kube-proxy-arg+: [v=3]\n")
    try:
        server.sh("dpkg --install /opt/podstage/podstage_*.deb")
        eventually(lambda: server.main_pid(server.unit) not in (old, "0"), "the new podstage")
        server.wait_active()
        server.podstage("plan", "--exit-code", status=3)
    finally:
        server.run("rm", pending)
    assert (server.containers(), server.main_pid("podstage-containerd"), server.main_pid("podstage-kubelet")) == before


def test_the_tarball_installs_and_works_in_a_root_with_no_library_at_all(tmp_path):
    busybox = archives.program("busybox")
    for folder in ("bin", "etc/rancher/rke2", "unpacked"):
        (tmp_path / folder).mkdir(parents=True)
    run("cp", busybox, tmp_path / "bin")
    run("chroot", tmp_path, "/bin/busybox", "--install", "/bin")
    run("tar", "--extract", "--strip-components=1", "--file", package("tarball"), "-C", tmp_path / "unpacked")
    (tmp_path / "etc/rancher/rke2/config.yaml").write_text("node-name: bare\nnode-ip: 10.99.0.1\n", encoding="utf-16")

    run("chroot", tmp_path, "/unpacked/install.sh")
    run("chroot", tmp_path, "/usr/local/bin/podstage", "render", "--out", "/rendered")
    assert "--hostname-override=bare" in (tmp_path / "rendered/pod-manifests/kube-proxy.yaml").read_text()

    run("chroot", tmp_path, "/unpacked/install.sh", "--uninstall")
    assert not [path for path in (tmp_path / "usr/local").rglob("*") if path.is_file()]


def test_the_tarballs_units_preload_images():
    with Machine("tarball") as machine:
        machine.boot().copy(package("tarball"), "/opt/podstage.tar.gz")
        archives.write_rke2_archive(machine.on_disk(f"{DATA}/agent/images"), real=True)
        machine.sh("cd /opt && tar -xf podstage.tar.gz && podstage-*/install.sh")
        assert unit_states(machine) == {"inactive"}
        machine.run("systemctl", "start", "podstage-preload")
        assert "containerd" in machine.sh(f"{DATA}/data/*/bin/containerd --version").stdout


def test_the_user_data_examples_fit_cloud_inits_schema():
    with Machine("schema") as machine:
        machine.boot()
        for name in ("server", "joining-server", "worker", "beside-rke2"):
            machine.copy(SOURCE / f"config/cloud-init/{name}.yaml", f"/tmp/{name}")
            machine.run("cloud-init", "schema", "--config-file", f"/tmp/{name}")


def test_cloud_init_preloads_before_a_stand_in_for_rke2_starts(new_node):
    """The stand-in does the one thing that matters here: it runs containerd from the folder that RKE2 would."""
    node = new_node("beside", install=False)
    release = kubernetes.RELEASES["1.34"].replace("+", "-")
    containerd = f"{DATA}/data/{release}-*/bin/containerd"
    places = f"--root {DATA}/agent/containerd --state /run/k3s/containerd --address /run/k3s/containerd/containerd.sock"
    unit = f"[Service]\nType=notify\nExecStart=sh -c 'exec {containerd} {places}'\n[Install]\nWantedBy=multi-user.target\n"
    node.seed("/etc/systemd/system/rke2-server.service", unit)
    node.boot_with(user_data("beside-rke2"))

    for started in ("rke2-server", "podstage-preload-watch"):
        eventually(lambda: node.succeeds("systemctl", "is-active", started), started)
    assert node.run("systemctl", "is-active", "podstage-preload").stdout == "active\n"
    check = node.sh(f"{DATA}/data/*/bin/ctr -a /run/k3s/containerd/containerd.sock -n k8s.io images check --quiet").stdout
    assert all(name in check for name in ("hardened-etcd", "hardened-kubernetes", "mirrored-pause"))
    assert not node.exists(f"{DATA}/bin") and not node.exists(f"{DATA}/agent/pod-manifests")


def without_libraries(node):
    own = [name for name in debian.MACHINE_PACKAGES if name.startswith("lib")]
    node.run("dpkg", "--purge", "--force-depends", *own)
    node.sh("! ldconfig -p | grep -E 'grpc\\+|libarchive|libcurl.so|yaml-cpp'")


@pytest.mark.deep
def test_the_rpm_boots_a_server_without_the_builds_libraries_and_warns_when_it_is_removed(new_node):
    node = new_node("by-rpm", install=False)
    node.on_disk("/usr/local/bin/podstage").unlink(missing_ok=True)
    shutil.copy(node.tarball, node.on_disk(f"{DATA}/agent/images/{bundle.FILE_NAME}"))
    node.boot().copy(package("rpm"), "/opt/podstage.rpm")
    node.run("rpm", "--install", "--nodeps", "/opt/podstage.rpm")  # Its database knows nothing of Debian's packages.
    without_libraries(node)
    node.start()
    node.wait_ready()
    assert "libgrpc" in node.read("/usr/share/doc/podstage/BUNDLED")
    before = node.containers()
    assert "pods keep running" in node.run("rpm", "--erase", "podstage").stderr
    assert node.containers() == before and not node.exists("/usr/lib/podstage")


@pytest.mark.deep
def test_the_tarball_boots_a_server_whose_usr_local_is_mounted_late(new_node):
    node = new_node("by-tarball", install=False)
    shutil.copy(node.tarball, node.on_disk(f"{DATA}/agent/images/{bundle.FILE_NAME}"))
    node.seed("/srv/local/empty", "")
    node.seed("/etc/systemd/system/slow-disk.service", "[Unit]\nDefaultDependencies=no\n[Service]\nType=oneshot\nExecStart=sleep 5\n")
    node.seed("/etc/fstab", "/srv/local /usr/local none bind,nofail,x-systemd.requires=slow-disk.service\n")
    node.boot().run("systemctl", "start", "usr-local.mount")
    without_libraries(node)
    node.copy(package("tarball"), "/opt/podstage.tar.gz")
    node.sh("cd /opt && tar -xf podstage.tar.gz && podstage-*/install.sh && systemctl enable podstage-server")
    node.reboot()
    assert not node.exists("/usr/local/lib/podstage")
    node.wait_active()
    node.wait_ready()


@pytest.mark.deep
def test_cloud_init_makes_a_first_server_a_further_one_and_a_worker(on_switch):
    def boot(name, example, token=None, role="server"):
        node = on_switch(name, role=role, install=False)
        node.seed("/etc/hosts", f"127.0.0.1 localhost\n{(first if token else node).address} server-1.example.org\n")
        node.seed("/etc/rancher/rke2/config.yaml.d/20-name.yaml", "tls-san: server-1.example.org\n" if role == "server" else "{}")
        text = user_data(example).replace("PASTE_THE_TOKEN_HERE", first.read(f"{DATA}/server/{token}").strip() if token else "")
        on_switch.switch.plug(node.boot_with(text))
        node.wait_active()
        return node

    first = boot("server-1", "server")
    wait_for_cluster([first, boot("server-2", "joining-server", "token")])
    first.wait_ready(boot("worker-1", "worker", "agent-token", "agent").name)
