#include "images/preload/private_containerd.h"

#include <fcntl.h>

#include "base/lock.h"
#include "images/registry/hosts.h"
#include "peers/containerd/client.h"

namespace podstage {
namespace {

// Version 2, which containerd 1.6 to 2.x all read. The plugins that would write outside the root are off.
constexpr std::string_view private_config = R"(version = 2
root = {root}
state = {state}
disabled_plugins = ["io.containerd.internal.v1.opt", "io.containerd.nri.v1.nri"]
[grpc]
address = {socket}
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = {pause}
[plugins."io.containerd.grpc.v1.cri".containerd]
snapshotter = {snapshotter}
[plugins."io.containerd.grpc.v1.cri".cni]
bin_dir = {cni}
conf_dir = {cni}
[plugins."io.containerd.grpc.v1.cri".registry]
config_path = {hosts}
[plugins."io.containerd.cri.v1.images"]
snapshotter = {snapshotter}
use_local_image_pull = true
image_pull_with_sync_fs = true
)";

std::string config_text(const Root& root, const NodeConfig& config, const Registries& registries, const Layout& scratch,
                        const fs::path& socket) {
  const auto path = [](const fs::path& place) { return toml_quoted(place.native()); };
  std::string text = fmt::format(private_config, fmt::arg("root", path(root / config.layout().containerd_root())),
                                 fmt::arg("state", path(root / containerd_state)), fmt::arg("socket", path(socket)),
                                 fmt::arg("pause", toml_quoted(config.pause_image().qualified())),
                                 fmt::arg("snapshotter", toml_quoted(config.settings.snapshotter)),
                                 fmt::arg("cni", path(root / (scratch.data_dir / "cni"))),
                                 fmt::arg("hosts", path(root / hosts_directory(scratch))));
  for (const auto& [host, fields] : containerd_credentials(registries)) {
    text += fmt::format("[plugins.\"io.containerd.grpc.v1.cri\".registry.configs.{}.auth]\n", toml_quoted(host));
    for (const auto& [key, value] : fields) text += fmt::format("{} = {}\n", key, toml_quoted(value));
  }
  return text;
}

// This containerd does not see the root as "/".
Registries below_root(const Root& root, Registries registries) {
  for (auto& [host, config] : registries.configs) {
    if (!config.tls) continue;
    for (fs::path* file : {&config.tls->ca_file, &config.tls->cert_file, &config.tls->key_file}) {
      if (!file->empty()) *file = root / *file;
    }
  }
  return registries;
}

Failure did_not_start(const fs::path& program, const std::string& how, const fs::path& log) {
  const Strings lines = split_lines(trim(read_file(log).value_or("")));
  return fail(fmt::format("{} {}{}", program, how, lines.empty() ? "" : ": " + lines.back()),
              "check that no other containerd uses this data folder, and that podstage runs as root");
}

}  // namespace

struct PrivateContainerd::Running {
  fs::path folder;
  Fd socket_folder;
  std::optional<Child> child;

  explicit Running(fs::path scratch) : folder(std::move(scratch)) {}
  Running(const Running&) = delete;
  Running& operator=(const Running&) = delete;
  ~Running() {
    child.reset();
    std::ignore = remove_path(folder);
  }
};

PrivateContainerd::PrivateContainerd(std::unique_ptr<Running> running) : running_(std::move(running)) {}
PrivateContainerd::PrivateContainerd(PrivateContainerd&&) noexcept = default;
PrivateContainerd& PrivateContainerd::operator=(PrivateContainerd&&) noexcept = default;
PrivateContainerd::~PrivateContainerd() = default;

Result<PrivateContainerd> PrivateContainerd::start(const Root& root, const NodeConfig& config,
                                                   const Registries& registries, const std::stop_token& stop) {
  using namespace std::chrono_literals;
  const Layout scratch{run_directory / "containerd"};
  auto running = std::make_unique<Running>(root / scratch.data_dir);
  TRY(remove_path(running->folder));
  TRY(make_directories(running->folder, 0700));
  const fs::path socket = root / containerd_socket;
  TRY(make_directories(socket.parent_path(), 0711));
  running->socket_folder = TRY(open_file(socket.parent_path(), O_PATH));
  // A socket's address holds 108 bytes, and containerd adds ".ttrpc" for a second one.
  const fs::path address =
      socket.native().size() < 98
          ? socket
          : fs::path(fmt::format("/proc/{}/fd/{}", ::getpid(), running->socket_folder.get())) / socket.filename();
  const fs::path config_file = running->folder / "config.toml";
  TRY(write_file(config_file, config_text(root, config, registries, scratch, address)));
  for (const ManagedFile& file :
       hosts_files(below_root(root, registries), scratch, config.settings.disable_default_registry_endpoint)) {
    TRY(ensure_file(root, file));
  }

  const fs::path programs = root / (config.runtime_folder() / "bin");
  Strings search_path = config.search_path();
  search_path.front() = programs;
  const Program program{{programs / "containerd", "--config", config_file},
                        overlay(config.containerd_environment(), {{"PATH", join(search_path, ":")}})};
  const fs::path log_file = running->folder / "log";
  const Fd output = TRY(open_file(log_file, O_WRONLY | O_CREAT | O_APPEND));
  const Child& child =
      running->child.emplace(TRY(Child::start(program, {.output = output.get(), .errors = output.get()})));
  const Stopwatch waited;
  while (!Containerd::connect(socket, stop, {.timeout = 30s})) {
    if (const auto status = child.wait(5ms, stop)) {
      return did_not_start(program.argv[0], fmt::format("ended with status {}", *status), log_file);
    }
    if (stop.stop_requested()) return interrupted();
    if (waited.elapsed() > 30s) return did_not_start(program.argv[0], "did not answer within 30 s", log_file);
  }
  return PrivateContainerd(std::move(running));
}

Result<std::optional<PrivateContainerd>> PrivateContainerd::start_if_needed(const Root& root, const NodeConfig& config,
                                                                            const Registries& registries,
                                                                            const std::stop_token& stop) {
  const auto running = Containerd::connect(root / config.runtime_socket(), stop, {.timeout = std::chrono::seconds(30)});
  if (running) return std::optional<PrivateContainerd>{};
  // A containerd that hangs still locks the data folder.
  if (!config.owns_containerd() || stop.stop_requested() || running.error().kind == ErrorKind::timed_out) {
    return fail(running.error());
  }
  return std::optional(TRY(start(root, config, registries, stop)));
}

}  // namespace podstage
