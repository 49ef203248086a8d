#include "peers/containerd/cri.h"

#include <algorithm>

#include "cri.grpc.pb.h"
#include "peers/containerd/channel.h"

namespace podstage {
namespace {

using CriRuntime = runtime::v1::RuntimeService::Stub;

WallClock::time_point time_of(std::int64_t nanoseconds) {
  return WallClock::time_point(std::chrono::nanoseconds(nanoseconds));
}

Container::State state_of(int number) {
  using enum Container::State;
  return number >= 0 && number < static_cast<int>(unknown) ? static_cast<Container::State>(number) : unknown;
}

Result<> unless_gone(const Channel& channel, const grpc::Status& status, std::string_view action) {
  return is_not_found(status) ? Result<>{} : channel.check(status, action);
}

Failure cri_not_loaded(const Containerd& containerd) {
  std::string cause = "it is disabled";
  for (const Plugin& plugin : list_plugins(containerd).value_or(std::vector<Plugin>{})) {
    if (!plugin.error.empty() && (plugin.id == "cri" || contains(plugin.type, ".cri."))) {
      cause = plugin.error;
      break;
    }
  }
  return fail(ErrorKind::unsupported, fmt::format("containerd's CRI plugin did not load: {}", cause),
              "look at containerd's log");
}

Result<std::vector<Sandbox>> list_sandboxes(const Containerd& containerd) {
  const Channel& channel = containerd.channel();
  runtime::v1::SandboxList reply;
  TRY(channel.check(channel.call(&CriRuntime::ListPodSandbox, {}, &reply), "list the pods"));
  std::vector<Sandbox> sandboxes;
  for (const auto& sandbox : reply.sandboxes()) {
    sandboxes.push_back({.id = sandbox.id(),
                         .name = sandbox.metadata().name(),
                         .namespace_name = sandbox.metadata().namespace_name(),
                         .uid = sandbox.metadata().uid(),
                         .ready = !sandbox.not_ready(),
                         .created = time_of(sandbox.created_ns())});
  }
  std::ranges::sort(sandboxes, std::greater{}, &Sandbox::created);
  return sandboxes;
}

Result<std::vector<Container>> list_containers(const Containerd& containerd) {
  const Channel& channel = containerd.channel();
  runtime::v1::ContainerList reply;
  TRY(channel.check(channel.call(&CriRuntime::ListContainers, {}, &reply), "list the containers"));
  std::vector<Container> containers;
  for (const auto& container : reply.containers()) {
    containers.push_back({.id = container.id(),
                          .pod_uid = from_wire(container.labels())["io.kubernetes.pod.uid"],
                          .name = container.metadata().name(),
                          .attempt = container.metadata().attempt(),
                          .state = state_of(container.state()),
                          .created = time_of(container.created_ns())});
  }
  std::ranges::sort(containers, std::greater{}, &Container::created);
  return containers;
}

Result<ContainerStatus> container_status(const Containerd& containerd, const std::string& id) {
  const Channel& channel = containerd.channel();
  runtime::v1::ContainerStatusReply reply;
  TRY(channel.check(channel.call(&CriRuntime::ContainerStatus, named(id), &reply), "inspect container " + id));
  const auto& status = reply.status();
  return ContainerStatus{.exit_code = status.exit_code(),
                         .reason = status.reason(),
                         .message = status.message(),
                         .log_path = status.log_path()};
}

Result<> remove_sandbox(const Containerd& containerd, const std::string& id) {
  const Channel& channel = containerd.channel();
  TRY(unless_gone(channel, channel.call(&CriRuntime::StopPodSandbox, named(id)), "stop pod " + id));
  return unless_gone(channel, channel.call(&CriRuntime::RemovePodSandbox, named(id)), "remove pod " + id);
}

class ContainerdCri final : public Cri {
 public:
  Result<> ping(const fs::path& socket, const std::stop_token& stop) override {
    return wait_for_cri(TRY(Containerd::connect(socket, stop, {.timeout = std::chrono::seconds(10)})), {});
  }

  Result<CriPods> list(const fs::path& socket, const std::stop_token& stop) override {
    const Containerd containerd = TRY(connect(socket, stop));
    CriPods pods;
    pods.sandboxes = TRY(list_sandboxes(containerd));
    pods.containers = TRY(list_containers(containerd));
    return pods;
  }

  Result<ContainerStatus> status(const fs::path& socket, const std::string& container,
                                 const std::stop_token& stop) override {
    return container_status(TRY(connect(socket, stop)), container);
  }

  Result<> remove(const fs::path& socket, const std::string& sandbox, const std::stop_token& stop) override {
    return remove_sandbox(TRY(connect(socket, stop)), sandbox);
  }

 private:
  static Result<Containerd> connect(const fs::path& socket, const std::stop_token& stop) {
    return Containerd::connect(socket, stop, {.timeout = std::chrono::seconds(10)});
  }
};

}  // namespace

Result<> wait_for_cri(const Containerd& containerd, Duration timeout) {
  const Channel& channel = containerd.channel();
  const Stopwatch waited;
  for (;;) {
    const grpc::Status status = channel.call(&CriRuntime::Version, {});
    if (status.error_code() == grpc::UNIMPLEMENTED) return cri_not_loaded(containerd);
    if (status.ok() || waited.elapsed() >= timeout || !containerd.ping()) return channel.check(status, "reach CRI");
    TRY(pause_for(std::chrono::milliseconds(20), channel.stop));
  }
}

Cri& containerd_cri() {
  static ContainerdCri cri;
  return cri;
}

Result<> pull_image(const Containerd& containerd, const std::string& name, const std::optional<PullLogin>& login) {
  const Channel& channel = containerd.channel();
  runtime::v1::ImagePull request;
  request.mutable_image()->set_name(name);
  if (login) {
    auto& sent = *request.mutable_login();
    sent.set_server(login->server);
    sent.set_username(login->username);
    sent.set_password(login->password);
    sent.set_auth(login->auth);
    sent.set_identity_token(login->identity_token);
  }
  return channel.check_pull(
      channel.call(&runtime::v1::ImageService::Stub::PullImage, request, nullptr, transfer_timeout), name);
}

}  // namespace podstage
