#include "reconcile/preview/preview.h"
#include "support/fake_node.h"

namespace podstage::test {
namespace {

using Kind = PassOutcome::Kind;

constexpr std::string_view bad_scheduler = "kube-scheduler-arg: [v=poison]\n";

// Calls `act` just before the first step whose text has `words`.
PassListener before_step(std::string words, const std::function<void()>& act) {
  return {.reached = [words = std::move(words), act, done = std::make_shared<bool>()](const Milestone& milestone) {
    const auto* step = std::get_if<milestone::StepBegins>(&milestone);
    if (step != nullptr && contains(step->text, words) && !std::exchange(*done, true)) act();
  }};
}

ConfigStatus::Kind config_status(const FakeNode& node) {
  return config_status_of(node.peers, node.sources, must(gather_inputs(node.sources))).kind;
}

}  // namespace

TEST_CASE("A change that breaks a component is rolled back, blamed, and not tried again unasked", "[rollback]") {
  const auto [yaml, words] = GENERATE(table<std::string, std::string>({
      {"kube-scheduler-arg: [v=poison]", "kube-scheduler failed"},
      {"kube-scheduler-arg: [v=sluggish]", "kube-scheduler is not healthy after"},
      {"kubelet-arg: [v=poison]", "kubelet failed"},
      {"etcd-arg: [log-level=poison]\nkube-apiserver-arg: [v=2]", "etcd failed"},
      {"kube-apiserver-arg: [v=poison]\netcd-arg: [log-level=warn]\nkubelet-arg: [v=2]", "kube-apiserver failed"},
      {"kube-proxy-arg: [v=poison]\ndisable-scheduler: true", "kube-proxy failed"},
      {"kube-proxy-image: example.org/missing:1", "example.org/missing:1"},
  }));
  CAPTURE(yaml);
  FakeNode node;
  must(node.boot());
  const auto before = node.picture();
  node.set(yaml);

  const std::string message = error_of(Kind::rolled_back, node.reload());
  CHECK_THAT(message, Contains(words) && Contains("rolled back to generation 1") && !Contains(", but"));
  if (!contains(yaml, "missing")) CHECK_THAT(message, Contains("test.yaml:1"));
  CHECK(differences(node.picture(), before) == Strings{});
  CHECK(node.stored().state.rolled_back == std::vector{2});
  CHECK(config_status(node) == ConfigStatus::Kind::rolled_back);
  error_of(Kind::held, node.boot());
  error_of(Kind::rolled_back, node.reload());
}

TEST_CASE("A rollback undoes an edit of the operator's file, and leaves that file as it is", "[rollback]") {
  const auto [yaml, file, pod] = GENERATE(table<std::string, fs::path, std::string>({
      {"audit-policy-file: /etc/audit.yaml", "/etc/audit.yaml", "kube-apiserver"},
      {"kubelet-arg: [config=/etc/kubelet.yaml]", "/etc/kubelet.yaml", std::string(kubelet_unit)},
      {"", TestNode::data("agent/etc/kubelet.conf.d/50-own.conf"), std::string(kubelet_unit)},
  }));
  CAPTURE(file);
  FakeNode node;
  node.set(yaml);
  node.write(file, "level: good");
  must(node.boot());

  node.write(file, "level: poison");
  CHECK_THAT(error_of(Kind::rolled_back, node.reload()), Contains(file) && !Contains(", but"));
  CHECK(node.host.running().contains(pod));
  CHECK(node.read(file) == "level: poison");

  node.host.cut_power();
  error_of(Kind::held, node.boot());
  must(node.run(&Reconciler::apply_last, {Trigger::start, RolloutMode::boot}));
  CHECK(node.host.running().contains(pod));

  node.write(file, "level: better");
  must(node.reload());
  CHECK(config_status(node) == ConfigStatus::Kind::applied);
}

TEST_CASE("One bad answer before a change does not switch its rollback off", "[rollback]") {
  FakeNode node;
  must(node.boot());
  const ErrorKind failure = GENERATE(ErrorKind::timed_out, ErrorKind::unreachable, ErrorKind::refused);
  node.host.probe_failures.change([&](auto& failures) { failures["10259"] = {failure}; });
  node.set(bad_scheduler);
  error_of(Kind::rolled_back, node.reload());
  CHECK(node.host.probe_failures.get()["10259"].empty());
}

TEST_CASE("A fault that the change cannot be blamed for is told, and the change stays", "[rollback]") {
  FakeNode node;
  must(node.boot());
  const auto scheduler_is_down = [&](auto& failures) { failures["10259"].assign(3, ErrorKind::unreachable); };
  node.set(std::string(bad_scheduler) + "kube-proxy-arg: [v=2]");

  SECTION("the pod was down before") {
    node.host.probe_failures.change(scheduler_is_down);
    CHECK_THAT(error_of(Kind::unhealthy, node.reload()), Contains("it was not healthy before this change either"));
  }
  SECTION("what the pod needs is down") {
    const auto api_goes_down = [&] {
      node.host.probe_failures.change([](auto& failures) { failures["6443"] = {ErrorKind::unreachable}; });
    };
    CHECK_THAT(error_of(Kind::unhealthy, node.reload(before_step("manifest of kube-scheduler", api_goes_down))),
               Contains("kube-apiserver, which it needs, is not working"));
  }
  SECTION("the node boots, and the pod may be waiting for others") {
    node.host.cut_power();
    node.set("kube-scheduler-arg: [v=sluggish]\nkube-proxy-arg: [v=2]");
    CHECK_THAT(error_of(Kind::unhealthy, node.boot()), Contains("it may be waiting for other nodes"));
  }
  CHECK(node.stored().state.current == 2);
  CHECK_FALSE(node.stored().state.proven);
  CHECK_THAT(node.manifest("kube-proxy"), Contains("--v=2"));
}

TEST_CASE("A pod that exits at a boot has a change rolled back that was made while the node was off", "[rollback]") {
  FakeNode node;
  must(node.boot());
  const auto before = node.picture();
  node.host.cut_power();
  node.set(bad_scheduler);
  error_of(Kind::rolled_back, node.boot());
  CHECK(differences(node.picture(), before) == Strings{});
}

TEST_CASE("A new release and a new etcd are never rolled back, as the old ones may not read the data", "[rollback]") {
  FakeNode node;
  node.set("podstage-release: v1.34.1+rke2r1");
  must(node.boot());
  node.set(std::string(bad_scheduler) +
           GENERATE("podstage-release: v1.34.3+rke2r1", "etcd-image: example.org/etcd:v3.7.0"));
  CHECK_THAT(error_of(Kind::unhealthy, node.reload()), Contains("is not rolled back: going back from"));
  CHECK(node.stored().trial);
  CHECK_THAT(error_of(Kind::failed, node.run([](auto& it, auto& context) { return it.roll_back({}, context); }, {})),
             Contains("which is not safe"));
}

TEST_CASE("A runtime that arrives before the plan is made still decides containerd's configuration", "[containerd]") {
  FakeNode node;
  const auto unpack_now = [&](const Milestone& milestone) {
    const auto* chosen = std::get_if<milestone::NodeChosen>(&milestone);
    if (chosen == nullptr) return;
    must(node.host.run({.config = chosen->node->config, .on_runtime = [](const fs::path&) { return Result<>{}; }}, {}));
  };
  must(node.run(&Reconciler::apply_files, {Trigger::start, RolloutMode::boot}, {.reached = unpack_now}));
  CHECK(config_status(node) == ConfigStatus::Kind::applied);
}

TEST_CASE("A first generation has nothing to go back to", "[rollback]") {
  const FakeNode node;
  node.write(TestNode::data("agent/etc/containerd/config-v3.toml.d/a.toml"), "temp = 'poison'");
  CHECK_THAT(error_of(Kind::unhealthy, node.boot()), Contains("containerd failed") && Contains("would not help"));
}

TEST_CASE("A rollback that cannot finish is made again by the next pass", "[rollback]") {
  FakeNode node;
  must(node.boot());
  const auto before = node.picture();
  node.set(bad_scheduler);
  const auto fails_then = [&](const Milestone& milestone) {
    if (std::holds_alternative<milestone::RollbackBegins>(milestone)) node.host.systemd_fails = true;
  };
  CHECK_THAT(error_of(Kind::unhealthy, node.reload({.reached = fails_then})), Contains("the rollback did not finish"));
  node.host.systemd_fails = false;
  error_of(Kind::rolled_back, node.resume());
  CHECK(differences(node.picture(), before) == Strings{});
}

TEST_CASE("A rollback says so if the old generation does not come up either", "[rollback]") {
  FakeNode node;
  must(node.boot());
  node.set(bad_scheduler);
  const auto hang_then = [&](const Milestone& milestone) {
    if (std::holds_alternative<milestone::RollbackBegins>(milestone)) node.host.pods_hang = true;
  };
  CHECK_THAT(error_of(Kind::rolled_back, node.reload({.reached = hang_then})),
             Contains("rolled back to generation 1, but kube-scheduler is not healthy"));
}

TEST_CASE("A pod has ended only when containerd says so", "[rollback]") {
  FakeNode node;
  must(node.boot());
  node.set("disable-scheduler: true");
  const PassOutcome outcome = node.reload(before_step("has ended", [&] { node.host.cri_fails = true; }));
  CHECK_THAT(error_of(Kind::rolled_back, outcome), Contains("has not stopped") && Contains("does not answer"));
  CHECK_FALSE(node.stored().state.held);
}

TEST_CASE("The cluster is told of a change only once it is committed", "[rollback]") {
  FakeNode node;
  must(node.boot());
  std::vector<std::size_t> label_counts;
  const PassListener listener{.reached = [&](const Milestone& milestone) {
    const auto* told = std::get_if<milestone::InForce>(&milestone);
    if (told != nullptr) label_counts.push_back(told->config.settings.node_labels.size());
  }};
  node.set(std::string(bad_scheduler) + "node-label: [a=b]");
  node.host.cut_power();
  error_of(Kind::rolled_back, node.run(&Reconciler::apply_files, {Trigger::start, RolloutMode::boot}, listener));
  error_of(Kind::rolled_back, node.reload(listener));
  node.set("node-label: [a=b]");
  must(node.reload(listener));
  CHECK(label_counts == std::vector<std::size_t>{0, 1});
}

TEST_CASE("The operator's rollback holds until the files change", "[rollback]") {
  FakeNode node;
  must(node.boot());
  const auto before = node.picture();
  node.set("kubelet-arg: [v=2]\netcd-arg: [log-level=warn]");
  must(node.reload());
  must(node.run([](auto& it, auto& context) { return it.roll_back({}, context); }, {.mode = RolloutMode::live}));
  CHECK(differences(node.picture(), before) == Strings{});
  error_of(Kind::held, node.boot());
}

TEST_CASE("Health is asked where the settings put it", "[health]") {
  FakeNode node;
  must(node.boot());
  SECTION("a cloud controller that serves no port") {
    node.set("enable-servicelb: true\ncloud-provider-name: external");
    must(node.reload());
    CHECK_THAT(node.manifest("cloud-controller-manager"), Contains("--secure-port=0") && !Contains("Probe"));
  }
  SECTION("a kubelet whose port is in a drop-in") {
    node.write(TestNode::data("agent/etc/kubelet.conf.d/50-port.conf"), "healthzPort: 10247");
    must(node.reload());
  }
  CHECK(node.stored().state.current == 2);
}

TEST_CASE("Going on with a first generation that was cut short uses the operator's token", "[secrets]") {
  FakeNode node;
  node.remove(TestNode::data("server/cred/passwd"));
  node.remove(TestNode::data("server/token"));
  node.set("token: chosen-by-the-operator");
  const std::stop_source stop;
  node.run(&Reconciler::apply_files, {Trigger::start, RolloutMode::boot, stop.get_token()},
           before_step("certificates, keys or tokens", [&] { stop.request_stop(); }));
  REQUIRE(node.stored().trial);
  REQUIRE_FALSE(node.has(TestNode::data("server/cred/passwd")));

  node.set("token: [unclosed");
  CHECK_THAT(error_of(Kind::failed, node.resume()), Contains("cannot read the token setting"));
  node.set("token: chosen-by-the-operator");
  must(node.resume());
  CHECK_THAT(node.read(TestNode::data("server/cred/passwd")), Contains("chosen-by-the-operator"));
}

}  // namespace podstage::test
