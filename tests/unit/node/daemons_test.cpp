#include "node/daemons/daemons.h"

#include "base/json.h"
#include "base/text.h"
#include "base/yaml/yaml.h"
#include "images/registry/registries.h"
#include "support/test_node.h"

namespace podstage::test {
namespace {

const fs::path containerd_etc = TestNode::data("agent/etc/containerd");
const fs::path kubelet_etc = TestNode::data("agent/etc/kubelet.conf.d");

void write_program(const TestNode& node, const fs::path& path, std::string_view output) {
  node.write(path, fmt::format("#!/bin/sh\necho {}\n", output));
  fs::permissions(node / path, fs::perms::owner_all);
}

NodeConfig with_containerd(const TestNode& node, std::string_view version, std::string_view yaml = {}) {
  NodeConfig config = node.configure(yaml);
  write_program(node, config.runtime_folder() / "bin/containerd",
                fmt::format("containerd example.com {} abc", version));
  for (const char* file : {"charts/a.yaml", ".extracted"}) node.write(config.runtime_folder() / file, "");
  return config;
}

Result<Daemons> daemons_of(const TestNode& node, NodeConfig config, const Registries& registries = {},
                           const Environment& environment = {}) {
  config.environment = environment;
  return render_daemons(config, TRY(gather_daemon_facts(node.root(), config)), registries);
}

std::string containerd_toml(const TestNode& node, const NodeConfig& config) {
  return must(daemons_of(node, config)).containerd.value().files.at(0).content;
}

Json kubelet_yaml(const TestNode& node, const NodeConfig& config) {
  return yaml_to_json(must(parse_yaml(must(daemons_of(node, config)).kubelet.files.at(1).content, "")).at(0));
}

}  // namespace

TEST_CASE("containerd's binary decides the version of its configuration", "[containerd]") {
  const TestNode node;
  CHECK_THAT(containerd_toml(node, with_containerd(node, "1.7.24~ds1")),
             Contains("version = 2") && Contains("sandbox_image"));
  const NodeConfig config = with_containerd(node, "v2.1.4-k3s2");
  CHECK_THAT(containerd_toml(node, config),
             Contains("version = 3") && Contains("\"io.containerd.cri.v1.images\".pinned_images"));

  SECTION("drop-ins for the other version get a warning") {
    node.write(containerd_etc / "config.toml.d/a.toml", "oom_score = 5");
    CHECK_THAT(describe(must(daemons_of(node, config)).warnings.at(0)),
               Contains("a.toml") && Contains("config-v3.toml.d"));
  }
  SECTION("a template of version 2 selects that version") {
    node.write(containerd_etc / "config.toml.tmpl", "{{ template \"base\" . }}\n");
    CHECK_THAT(containerd_toml(node, config), Contains("version = 2"));
  }
  SECTION("a drop-in that says version 2 is left to containerd to convert") {
    node.write(containerd_etc / "config-v3.toml.d/old.toml", "version = 2\noom_score = 5");
    CHECK_THAT(containerd_toml(node, config),
               Contains("imports") && Contains("old.toml") && !Contains("oom_score = 5"));
  }
}

TEST_CASE("A containerd that does not tell its version is an error, and no guess", "[containerd]") {
  const TestNode node;
  const NodeConfig config = with_containerd(node, "v2.1.4");
  const std::string script = GENERATE("not a program", "#!/bin/sh\nexit 127\n", "#!/bin/sh\necho hello\n");
  node.write(config.runtime_folder() / "bin/containerd", script);
  CHECK_THAT(error_of(daemons_of(node, config)), Contains("cannot tell containerd's version") && Contains("--version"));
}

TEST_CASE("A containerd template sees the node, with or without the base", "[containerd]") {
  const TestNode node;
  const NodeConfig config = with_containerd(node, "v2.1.4");
  const auto with_template = [&](std::string_view text) {
    node.write(containerd_etc / "config-v3.toml.tmpl", text);
    return daemons_of(node, config);
  };
  const auto file_of = [&](std::string_view text) {
    return must(with_template(text)).containerd.value().files[0].content;
  };
  CHECK_THAT(file_of("\xEF\xBB\xBF{{/* why */}}\r\n{{- template \"base\" . -}}\r\n[debug]\r\nlevel = 'warn'\r\n"),
             Contains("level = \"warn\"") && Contains("pinned_images") && !Contains("podstage-base"));
  CHECK_THAT(file_of("oom_score = 5\n{{ template \"base\" . }}\nlast = 1"),
             Contains("\noom_score = 5") && Contains("certs.d\"\nlast = 1"));
  CHECK_THAT(file_of("version = 3\nroot = {{ printf \"%q\" .NodeConfig.Containerd.Root }}"),
             Catch::EndsWith("\nversion = 3\nroot = \"/var/lib/rancher/rke2/agent/containerd\"\n"));
  CHECK_THAT(error_of(with_template("{{ template \"base\" . }}\n\nx = {{ .Path }}\n")),
             Contains("config-v3.toml.tmpl:3"));
  CHECK_THAT(error_of(with_template("{{ if false }}\n\n\n{{ end }}\nx = {{ .Program }}\n")),
             Contains("config-v3.toml.tmpl:5: not valid TOML"));

  node.write(containerd_etc / "config-v3.toml.d/a.toml", "oom_score = 5");
  CHECK_THAT(describe(must(with_template("version = 3")).warnings.at(0)), Contains("a.toml: not read"));
  CHECK(must(with_template("imports = ['config-v3.toml.d/*.toml']")).warnings.empty());
}

TEST_CASE("A bad containerd drop-in is named with its line", "[containerd]") {
  const TestNode node;
  const NodeConfig config = with_containerd(node, "1.6.20");
  const std::string text = GENERATE(std::string("\n[broken"), std::string("\nversion = 3"),
                                    "\nx = " + std::string(5000, '['), "\n[" + join(Strings(100'000, "a"), ".") + "]");
  node.write(containerd_etc / "config.toml.d/bad.toml", text);
  CHECK_THAT(error_of(daemons_of(node, config)), Contains("bad.toml:2"));
}

TEST_CASE("default-runtime must be one that was found or defined", "[containerd]") {
  const TestNode node;
  const NodeConfig config = with_containerd(node, "1.7.0", "default-runtime: nvidia");
  CHECK_THAT(error_of(daemons_of(node, config)), Contains("test.yaml:1") && Contains("not found"));
  write_program(node, "/usr/local/nvidia/toolkit/nvidia-container-runtime", "");
  CHECK_THAT(containerd_toml(node, config),
             Contains("BinaryName = \"/usr/local/nvidia/toolkit/nvidia-container-runtime\""));
}

TEST_CASE("CONTAINERD_ variables reach containerd alone, and win", "[containerd]") {
  const TestNode node;
  NodeConfig config = node.configure();
  const Environment environment{
      {"HTTP_PROXY", "all"}, {"CONTAINERD_HTTP_PROXY", "own"}, {"CONTAINERD_LOG_LEVEL", "debug"}, {"RKE2_TOKEN", "x"}};
  config.proxies = proxy_variables(environment);
  const Daemons daemons = must(daemons_of(node, config, {}, environment));
  const auto proxies = [](const Daemon& daemon) {
    Strings found;
    for (const auto& [name, value] : daemon.environment) {
      if (name != "PATH" && name != "NO_PROXY") found.push_back(name + "=" + value);
    }
    return found;
  };
  CHECK(proxies(*daemons.containerd) == Strings{"HTTP_PROXY=own"});
  CHECK(proxies(daemons.kubelet) == Strings{"HTTP_PROXY=all"});
  CHECK(daemons.containerd->argv.back() == "debug");
}

TEST_CASE("The kubelet gets RKE2's arguments, merged with the operator's", "[kubelet]") {
  const TestNode node;
  const NodeConfig config =
      node.configure("node-label: [a=b, c=d]\nkubelet-arg: [max-pods=200, read-only-port=1, log_file=/x]");
  CHECK(must(daemons_of(node, config)).kubelet.argv ==
        Strings{config.runtime_folder() / "bin/kubelet", "--volume-plugin-dir=/var/lib/kubelet/volumeplugins",
                "--file-check-frequency=5s", "--sync-frequency=30s", "--cloud-provider=external",
                "--config-dir=/var/lib/rancher/rke2/agent/etc/kubelet.conf.d",
                "--containerd=/run/k3s/containerd/containerd.sock", "--hostname-override=node-1",
                "--kubeconfig=/var/lib/rancher/rke2/agent/kubelet.kubeconfig", "--max-pods=200", "--node-ip=10.0.0.1",
                "--node-labels=a=b,c=d", "--read-only-port=1"});
  const NodeConfig dual = node.configure("node-ip: 10.0.0.1,fd00::1\ndisable-cloud-controller: true");
  CHECK_THAT(join(must(daemons_of(node, dual)).kubelet.argv, " "),
             !Contains("--node-ip") && !Contains("--cloud-provider"));
}

TEST_CASE("Pods get the first resolv.conf whose servers they can reach", "[kubelet]") {
  const TestNode node;
  const NodeConfig config = node.configure();
  node.write("/etc/resolv.conf", "nameserver 127.0.0.53\n");
  CHECK(kubelet_yaml(node, config)["resolvConf"] == TestNode::data("agent/etc/resolv.conf").native());
  node.write("/run/systemd/resolve/resolv.conf", "# x\nnameserver\t10.0.0.2 # y\nnameserver 169.254.169.254\n");
  CHECK(kubelet_yaml(node, config)["resolvConf"] == "/run/systemd/resolve/resolv.conf");
}

TEST_CASE("The cgroup driver follows the host, unless the node already has one", "[kubelet]") {
  const TestNode node;
  const NodeConfig config = node.configure();
  CHECK(kubelet_yaml(node, config)["cgroupDriver"] == "systemd");
  SECTION("no cpuset controller") { node.write("/sys/fs/cgroup/cgroup.controllers", "cpu memory pids\n"); }
  SECTION("a user namespace") { node.write("/proc/self/uid_map", "         0     100000      65536\n"); }
  SECTION("RKE2's kubelet") { node.write(kubelet_etc / "00-rke2-defaults.conf", "cgroupDriver: cgroupfs\n"); }
  SECTION("RKE2's containerd") { node.write(containerd_etc / "config.toml", "  SystemdCgroup = false\n"); }
  CHECK(kubelet_yaml(node, config)["cgroupDriver"] == "cgroupfs");
  CHECK_THAT(containerd_toml(node, config), Contains("SystemdCgroup = false"));
}

TEST_CASE("The operator's kubelet files are copied and dropped, but never stored", "[kubelet]") {
  const TestNode node;
  node.write("/etc/kubelet.yaml", "maxPods: 7 # marker");
  node.write("/etc/more/sub/a.conf", "marker");
  const Daemon kubelet =
      must(daemons_of(node, node.configure("kubelet-arg: [config=/etc/kubelet.yaml, config-dir=/etc/more]"))).kubelet;
  CHECK_THAT(Json(kubelet).dump(), !Contains("marker") && !Contains("--config="));
  CHECK(Json(kubelet).get<Daemon>() == kubelet);
  CHECK(must(write_daemon_files(node.root(), kubelet)));
  CHECK(node.read(kubelet_etc / "20-cli-config-dir/sub/a.conf") == "marker");

  node.write("/etc/kubelet.yaml", "pending");
  CHECK_FALSE(must(write_daemon_files(node.root(), kubelet)));
  CHECK(node.read(kubelet_etc / "10-cli-config.conf") == "maxPods: 7 # marker");

  node.write(kubelet_etc / "50-own.conf", "own");
  must(write_daemon_files(node.root(), must(daemons_of(node, node.configure())).kubelet));
  CHECK(must(kubelet_files_below(node.root(), kubelet_etc)) ==
        std::vector{kubelet_etc / "00-rke2-defaults.conf", kubelet_etc / "50-own.conf"});
  CHECK_THAT(error_of(daemons_of(node, node.configure("kubelet-arg: config=/missing"))), Contains("test.yaml:1"));
}

TEST_CASE("A daemon's digest changes with its own inputs alone", "[units]") {
  const TestNode node;
  const auto digests = [&](std::string_view yaml, std::string_view registries = {}) {
    const Daemons daemons = must(daemons_of(node, node.configure(yaml), parse_registries(registries, "").registries));
    must(write_daemon_files(node.root(), *daemons.containerd));
    must(write_daemon_files(node.root(), daemons.kubelet));
    return std::pair{must(inputs_digest(node.root(), *daemons.containerd)),
                     must(inputs_digest(node.root(), daemons.kubelet))};
  };
  const auto before = digests("");
  const auto changed = [&](const auto& after) {
    return std::string(after.first != before.first ? "containerd" : "") +
           (after.second != before.second ? "kubelet" : "");
  };
  CHECK(changed(digests("kube-scheduler-arg: v=2", "mirrors: {docker.io: {endpoint: [https://m.example]}}")).empty());
  CHECK(node.has(containerd_etc / "certs.d/docker.io/hosts.toml"));
  CHECK(changed(digests("kubelet-arg: max-pods=9")) == "kubelet");
  CHECK_FALSE(node.has(containerd_etc / "certs.d/docker.io"));
  CHECK(changed(digests("", "configs: {m.example: {auth: {username: u, password: p}}}")) == "containerd");
  node.write(TestNode::data("agent/client-kubelet.crt"), "renewed");
  CHECK(changed(digests("")) == "kubelet");
}

}  // namespace podstage::test
