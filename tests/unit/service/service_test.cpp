#include "service/service.h"

#include <fstream>
#include <future>

#include "base/lock.h"
#include "node/pki/worker.h"
#include "service/control.h"
#include "support/fake_node.h"

namespace podstage::test {
namespace {

using namespace std::chrono_literals;

class RunningService {
 public:
  RunningService(const FakeNode& node, ServiceOptions options) : node_(node) {
    options.on_transition = [this](const Transition& row) { rows_.change([&](auto& rows) { rows.push_back(row); }); };
    options.output.notice = [this](const Notice& notice) {
      journal_.change([&](std::string& journal) { journal += describe(notice.text) + "\n"; });
    };
    thread_ = std::jthread([this, options](const std::stop_token& stop) {
      const auto last = run_service(node_.sources, node_.peers, options, stop);
      journal_.change([&](std::string& journal) { journal += last ? name_of(*last) : describe(last.error()); });
    });
    REQUIRE(eventually([&] { return service_listens(node.root()) || !journal().empty(); }));
  }

  [[nodiscard]] std::string journal() const { return journal_.get(); }
  [[nodiscard]] bool says(std::string_view words) const {
    return eventually([&] { return contains(journal(), words); });
  }
  [[nodiscard]] bool reaches(ServiceState state) const {
    return eventually([&] { return std::ranges::count(rows_.get(), state, &Transition::next) > 0; });
  }
  [[nodiscard]] bool has_left(ServiceState state) const {
    const std::vector<Transition> rows = rows_.get();
    return !rows.empty() && rows.back().next != state;
  }
  [[nodiscard]] bool has_taken(ServiceState state, ServiceEvent event) const {
    return std::ranges::any_of(rows_.get(), [&](auto& row) { return row.state == state && row.event == event; });
  }
  [[nodiscard]] auto reload(const std::stop_token& stop = {}) const { return ask_service(node_.root(), {}, stop); }

 private:
  const FakeNode& node_;
  Shared<std::vector<Transition>> rows_;
  Shared<std::string> journal_;
  std::jthread thread_;
};

template <class T, class... Others>
bool is_any(T value, Others... others) {
  return ((value == others) || ...);
}

const ServiceOptions eager{.supervised = true, .first_retry = 10ms};
const fs::path nvidia = "/usr/local/nvidia/toolkit/nvidia-container-runtime";
constexpr std::string_view with_policy = "audit-policy-file: /etc/audit.yaml";

void install_nvidia(const FakeNode& node) {
  node.write(nvidia, "");
  fs::permissions(node / nvidia, fs::perms::owner_all);
}

void save_unchanged(const FakeNode& node, const fs::path& file) {
  const bool exists = node.has(file);
  if (!exists) node.write(file, "");
  std::ofstream(node / file, std::ios::app).close();
  if (!exists) node.remove(file);
}

// Saving this file raises the event.
std::optional<fs::path> file_behind(ServiceEvent event) {
  switch (event) {
    case ServiceEvent::config_changed: return "/etc/rancher/rke2/config.yaml";
    case ServiceEvent::mounted_file_changed: return "/etc/audit.yaml";
    case ServiceEvent::manifest_changed: return TestNode::data("agent/pod-manifests/etcd.yaml");
    case ServiceEvent::renewal_due:  // Its retry, as the renewal that follows this save fails.
    case ServiceEvent::objects_changed: return TestNode::data("server/manifests/empty.yaml");
    case ServiceEvent::credentials_changed: return installed_credentials_path({});
    case ServiceEvent::images_due: return TestNode::data("agent/images/empty.txt");
    default: return std::nullopt;
  }
}

}  // namespace

TEST_CASE("Each row of the state table is reached, and a reload then brings the node up", "[service]") {
  using enum ServiceState;
  using enum ServiceEvent;
  const Transition row = GENERATE(from_range(transitions().begin(), transitions().end()));
  const auto [state, event, next, action] = row;
  CAPTURE(name_of(state), event);
  const std::optional<fs::path> file = file_behind(event);
  const bool lacks_credentials = state == waiting_for_credentials || event == pass_needs_credentials;
  const bool is_worker = lacks_credentials || is_any(event, credentials_changed, cluster_settings_changed);

  FakeNode node(is_worker ? Role::agent : Role::server);
  const std::string_view settings = is_worker ? "" : with_policy;
  node.write("/etc/audit.yaml", "kind: Policy");
  node.set(settings);
  if (is_worker && !lacks_credentials) node.install_credentials();
  if (is_any(state, falling_back, resuming, resume_failed) && event != nothing_applied) must(node.boot());
  if (is_any(state, resuming, resume_failed)) node.write(run_directory / "running", "");
  if (state == falling_back) node.set("node-ip: nowhere");
  node.host.systemd_fails = is_any(state, start_failed, resume_failed) || event == pass_failed;
  node.host.pods_hang = is_any(state, starting, falling_back, resuming) && (file || event == request_arrived);
  const bool is_retry = is_any(event, retry_due, renewal_due, containerd_started);
  const auto spoil_upkeep = [&] {
    if (row.event == containerd_started) install_nvidia(node);
    if (is_any(row.event, containerd_started, renewal_due)) node.host.systemd_fails = true;
  };

  const RunningService service(
      node, {.supervised = event != nobody_supervises, .first_retry = is_retry ? 10ms : 1h, .on_ready = spoil_upkeep});
  if (!is_any(state, starting, resuming)) REQUIRE(service.reaches(state));
  std::jthread asker;
  if (event == cluster_settings_changed) {  // The watch tells of this edit only after the reload.
    node.start_supervisor();
    node.set("token: password");
  }
  if (is_any(event, request_arrived, cluster_settings_changed))
    asker = std::jthread([&](const std::stop_token& stop) { std::ignore = service.reload(stop); });
  const auto taken = [&] { return service.has_taken(row.state, row.event); };
  // The watch on a file begins a moment after the state, and a folder that the service makes can wake it in between.
  const bool reached = eventually([&] {
    if (file && !service.has_left(row.state)) save_unchanged(node, *file);
    return eventually(taken, 700ms);
  });
  INFO(service.journal());
  REQUIRE(reached);

  if (next == gave_up) {
    CHECK(service.says("gave up"));
    return;
  }
  node.host.systemd_fails = node.host.pods_hang = false;
  node.set(settings);
  if (lacks_credentials) node.install_credentials();
  std::ignore = service.reload();  // A pass for one of those files may take its place.
  CHECK(service.says("ready after"));
  CHECK(node.host.running().contains("kube-proxy"));
}

TEST_CASE("A reload that ignores the quorum takes the place of one that waits for its turn", "[service]") {
  FakeNode node;
  node.etcd.cluster.change([](auto& it) { it.members.push_back(FakeEtcd::member(2)); });
  const RunningService service(node, eager);
  REQUIRE(service.says("ready after"));
  node.write(TestNode::data("server/db/etcd/member/snap/db"), "data");
  node.etcd_steps.others_are_down = true;
  node.set("kube-apiserver-arg: [v=2]");
  auto waiting = std::async(std::launch::async, [&] { return service.reload(); });
  REQUIRE(service.says("waiting for the turn"));
  must(ask_service(node.root(), {.ignores_quorum = true}, {}));
  CHECK_THAT(error_of(waiting.get()), Contains("a later request"));
  CHECK_THAT(node.manifest("kube-apiserver"), Contains("--v=2"));
}

TEST_CASE("A pending change stays pending when the first resume fails", "[service]") {
  FakeNode node;
  must(node.boot());
  const auto before = node.picture();
  node.set("kube-scheduler-arg: [v=2]");
  node.write(run_directory / "running", "");
  const fs::path key = TestNode::data("server/tls/server-ca.key");
  const std::string content = node.read(key);
  node.write(key, "");

  const RunningService service(node, eager);
  REQUIRE(service.reaches(ServiceState::resume_failed));
  node.write(key, content);
  CHECK(service.says("pending: kube-scheduler-arg"));
  CHECK(differences(node.picture(), before) == Strings{});
}

TEST_CASE("A renewal that has failed is tried again, whatever is asked meanwhile", "[service]") {
  FakeNode node;
  const RunningService service(node, eager);
  REQUIRE(service.says("ready after"));
  const std::string before = node.host.running()["kube-apiserver"];

  node.host.systemd_fails = true;
  node.host.advance(std::chrono::days(300));
  node.write(TestNode::data("server/manifests/empty.yaml"), "");
  REQUIRE(service.says("systemd does not answer"));
  node.set("node-ip: nowhere");
  CHECK_THAT(error_of(service.reload()), Contains("test.yaml:1"));
  node.host.systemd_fails = false;
  CHECK(eventually([&] { return node.host.running()["kube-apiserver"] != before; }));
}

TEST_CASE("A start that waits for a file goes on by itself when the file is there", "[service]") {
  FakeNode node;
  node.set("kube-apiserver-arg: [oidc-ca-file=/etc/oidc.crt]");
  node.host.pods_hang = true;
  const RunningService service(node, {.supervised = true, .first_retry = 1h});
  REQUIRE(service.says("waiting for"));
  node.write("/etc/oidc.crt", "a certificate");
  REQUIRE(eventually([&] { return service.has_taken(ServiceState::starting, ServiceEvent::mounted_file_changed); }));
  node.host.pods_hang = false;
  CHECK(service.says("ready after"));
  CHECK_THAT(node.manifest("kube-apiserver"), Contains("mountPath: /etc/oidc.crt"));
}

TEST_CASE("A new container runtime is added without the change that is pending", "[service]") {
  FakeNode node;
  must(node.boot());
  node.set("nonroot-devices: true");
  node.write(run_directory / "resume", "");
  install_nvidia(node);
  const RunningService service(node, eager);
  REQUIRE(service.says("new container runtime: nvidia"));
  CHECK_THAT(node.read(TestNode::data("agent/etc/containerd/config.toml")),
             Contains(nvidia) && Contains("device_ownership_from_security_context = false"));
  CHECK(service.says("pending: nonroot-devices"));
}

TEST_CASE("podstage-auto-apply applies an edit at once", "[service]") {
  const FakeNode node;
  const RunningService service(node, eager);
  REQUIRE(service.says("ready after"));
  node.set("podstage-auto-apply: true\nnode-label: [a=new]");
  CHECK(eventually([&] { return contains(node.api.patch_of("node-1"), "new"); }));
  CHECK(node.stored().state.current == 2);
}

}  // namespace podstage::test
