#include "reconcile/health/health.h"

#include <fcntl.h>
#include <re2/re2.h>

#include <algorithm>

#include "base/net/http.h"
#include "base/secrets.h"
#include "node/daemons/helpers.h"
#include "node/daemons/kubelet_files.h"
#include "node/pki/api_access.h"

namespace podstage {
namespace {

// A busy machine needs seconds for an answer. The kubelet waits 15.
constexpr std::chrono::seconds probe_timeout{10};

// etcd gives a reason, and the others list their checks.
std::string reason_in(const std::string& body) {
  static const RE2 reason(R"re("reason":"([\w :.-]{1,80})"|\[-\]([\w/-]{1,80} failed))re");
  Strings reasons;
  std::string of_etcd;
  std::string check;
  for (re2::StringPiece rest(body); RE2::FindAndConsume(&rest, reason, &of_etcd, &check);)
    reasons.push_back(of_etcd + check);
  return reasons.empty() ? "" : fmt::format(" ({})", abridged(reasons));
}

Result<> probe(Http& endpoints, HttpRequest request, const std::stop_token& stop) {
  request.timeout = probe_timeout;
  request.tls.verify = false;  // As the kubelet's probes: it is loopback, and some pods sign for themselves.
  const HttpResponse response = TRY(endpoints.send(request, stop));
  if (!response.ok())
    return fail(ErrorKind::refused,
                fmt::format("{} answers {}{}", request.url, response.status, reason_in(response.body)));
  return {};
}

Health running_and(const Result<>& answer) {
  if (answer) return {.phase = Health::Phase::healthy};
  return {.phase = Health::Phase::running, .detail = answer.error().problem, .failure = answer.error().kind};
}

Result<> ask_kubelet(Http& endpoints, const KubeletPorts& ports, const std::stop_token& stop) {
  if (ports.health == 0) return {};
  IpAddress address = parse_address(ports.health_address).value_or(IpAddress::loopback(/*ipv6=*/false));
  if (address == IpAddress::any(address.ipv6)) address = IpAddress::loopback(address.ipv6);
  return probe(endpoints, {.url = fmt::format("http://{}:{}/healthz", address.host(), ports.health)}, stop);
}

// The end of a log that may be gigabytes long.
Strings tail_lines(const fs::path& path) {
  constexpr off_t window = 16 * kib;
  const auto file = open_file(path, O_RDONLY);
  if (!file) return {};
  const off_t start = std::max<off_t>(0, ::lseek(file->get(), 0, SEEK_END) - window);
  std::string bytes(window, '\0');
  bytes.resize(static_cast<std::size_t>(std::max<ssize_t>(0, ::pread(file->get(), bytes.data(), window, start))));
  Strings lines = split_lines(bytes);
  if (start > 0 && !lines.empty()) lines.erase(lines.begin());
  return lines;
}

}  // namespace

PodView::PodView(const Peers& peers, Root root, const NodeConfig& config, const std::stop_token& stop)
    : peers_(peers),
      root_(std::move(root)),
      config_(config),
      stop_(stop),
      socket_(root_ / config.runtime_socket()),
      listed_(peers.cri.list(socket_, stop)) {}

Result<> PodView::ask(const std::string& url) const {
  if (url.empty()) return {};
  HttpRequest request{.url = url};
  if (config_.is_server()) {  // The API server answers no anonymous request.
    request.tls.certificate_file = root_ / (config_.layout().tls() / "client-kube-apiserver.crt");
    request.tls.key_file = root_ / (config_.layout().tls() / "client-kube-apiserver.key");
  }
  return probe(peers_.endpoints, std::move(request), stop_);
}

std::vector<Sandbox> PodView::stale_sandboxes(const std::string& name, const std::string& uid) const {
  std::vector<Sandbox> stale = listed_ ? listed_->sandboxes : std::vector<Sandbox>{};
  std::erase_if(stale, [&](const Sandbox& sandbox) {
    return !sandbox.ready || sandbox.uid == uid || sandbox.namespace_name != "kube-system" ||
           sandbox.name != name + '-' + config_.host.node_name;
  });
  return stale;
}

Health PodView::health(const StaticPod& pod, const std::string& uid) const {
  if (!listed_) return {.detail = "containerd does not answer", .failure = listed_.error().kind};
  // By their count, as the clock may have been set back since the one before.
  const Container* newest = nullptr;
  const auto rank = [](const Container& one) { return std::pair{one.state == Container::State::running, one.attempt}; };
  for (const Container& container : listed_->containers) {
    if (container.pod_uid != uid || container.name != pod.name) continue;
    if (newest == nullptr || rank(container) > rank(*newest)) newest = &container;
  }
  if (newest == nullptr) return {.detail = "the kubelet has not started it"};

  Health health{.detail = "its container is being created"};
  if (newest->state == Container::State::exited) {
    const ContainerStatus status = peers_.cri.status(socket_, newest->id, stop_).value_or(ContainerStatus{});
    health = {.phase = Health::Phase::exited, .detail = fmt::format("it exited with status {}", status.exit_code)};
    if (status.reason == "OOMKilled") health.detail += ", out of memory";
    if (!status.message.empty()) health.detail += ": " + status.message;
  } else if (newest->state == Container::State::running) {
    // The old instance would answer on the same port.
    health = running_and(stale_sandboxes(pod.name, uid).empty() ? ask(pod.health_url) : fail("the old one still runs"));
  }
  health.container = *newest;
  return health;
}

Health PodView::health(const StaticPod& pod) const {
  const auto manifest = read_file(root_ / pod.manifest.path);
  return manifest ? health(pod, manifest_uid(*manifest)) : Health{.detail = "it has no manifest"};
}

Strings PodView::last_lines(const Container& container, std::size_t count) const {
  const auto status = peers_.cri.status(socket_, container.id, stop_);
  return status ? last_log_lines(root_ / status->log_path, count) : Strings{};
}

Strings last_log_lines(const fs::path& log, std::size_t count) {
  Strings lines;
  for (std::string_view line : tail_lines(log)) {
    // CRI puts a time, the stream's name and a tag before each line.
    for (int field = 0; field < 3; ++field) line = cut(line, ' ').value_or(std::pair{"", ""}).second;
    if (!trim(line).empty()) lines.emplace_back(line);
  }
  lines.erase(lines.begin(), lines.end() - static_cast<std::ptrdiff_t>(std::min(count, lines.size())));
  return mask_secrets(std::move(lines));
}

bool PodView::dependency_serves(const StaticPods& pods, const StaticPod& pod) const {
  const StaticPod* dependency = dependency_of(pods, pod);
  if (dependency == nullptr) return true;
  return ask(dependency->component == Component::etcd ? quorum_url(*dependency) : dependency->health_url).has_value();
}

std::string quorum_url(const StaticPod& etcd) { return etcd.health_url.substr(0, etcd.health_url.find('?')); }

const StaticPod* dependency_of(const StaticPods& pods, const StaticPod& pod) {
  if (pod.component == Component::etcd) return nullptr;
  return pods.find(pod.component == Component::kube_apiserver ? Component::etcd : Component::kube_apiserver);
}

Health answer_of(const Peers& peers, const Root& root, const NodeConfig& config, const Daemon& daemon,
                 const std::stop_token& stop) {
  if (is_helper(daemon.name))
    return running_and(ask_helper(peers.endpoints, root, daemon.name, stop).map([](auto&&) {}));
  return running_and(daemon.unit == kubelet_unit ? ask_kubelet(peers.endpoints, kubelet_ports(root, daemon), stop)
                                                 : peers.cri.ping(root / config.runtime_socket(), stop));
}

Health daemon_health(const Peers& peers, const Root& root, const NodeConfig& config, const Daemon& daemon,
                     const std::stop_token& stop) {
  const auto unit = peers.systemd->state(daemon.unit);
  if (!unit) return {.detail = unit.error().problem, .failure = unit.error().kind};
  Health health{.detail = "its unit is " + unit->text()};
  if (unit->phase == UnitState::Phase::running) health = answer_of(peers, root, config, daemon, stop);
  if (unit->phase == UnitState::Phase::exited) {
    health = {.phase = Health::Phase::exited, .detail = fmt::format("it exited ({})", unit->last_exit)};
  }
  health.unit = *unit;
  return health;
}

Result<> check_cloud_controller_rights(const Peers& peers, const Root& root, const NodeConfig& config,
                                       const std::stop_token& stop) {
  // With its own certificate: one request for each of its role and of the binding that it needs in order to start.
  const KubeClient client = api_client(peers.api, root, config, config.layout().tls() / "client-rke2-cloud-controller");
  for (const char* path :
       {"/api/v1/nodes?limit=1", "/api/v1/namespaces/kube-system/configmaps/extension-apiserver-authentication"}) {
    if (const HttpResponse response = TRY(client.send({.path = path}, stop)); !response.ok()) {
      return fail(ErrorKind::refused,
                  fmt::format("the cloud controller cannot read {} yet (HTTP status {})", path, response.status));
    }
  }
  return {};
}

}  // namespace podstage
