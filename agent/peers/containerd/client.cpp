#include "peers/containerd/client.h"

#include "introspection.grpc.pb.h"
#include "peers/containerd/channel.h"
#include "version.grpc.pb.h"

namespace podstage {
namespace {

namespace introspection_api = containerd::services::introspection::v1;
namespace version_api = containerd::services::version::v1;

Result<std::string> ask_version(const Channel& channel) {
  version_api::VersionReply reply;
  TRY(channel.check(channel.call(&version_api::Version::Stub::Version, {}, &reply), "get containerd's version"));
  return reply.version();
}

}  // namespace

Result<Containerd> Containerd::connect(const fs::path& socket, const std::stop_token& stop, const Options& options) {
  const auto attempt = [&]() -> Result<Containerd> {
    auto channel = std::make_shared<Channel>(TRY(Channel::open(socket)));
    channel->stop = stop;
    channel->timeout = options.timeout;
    Containerd containerd(channel);
    containerd.version_ = TRY(in_context(socket.native(), ask_version(*channel)));
    return containerd;
  };
  const Stopwatch waited;
  for (;;) {
    auto containerd = attempt();
    if (containerd) return containerd;
    if (stop.stop_requested()) return interrupted();
    if (waited.elapsed() >= options.wait_for_start) {
      Error& error = containerd.error();
      if (error.remedy.empty()) error.remedy = "start containerd, or correct container-runtime-endpoint if it is set";
      return containerd;
    }
    // Tries often at first, as containerd starts within a tenth of a second.
    using namespace std::chrono_literals;
    TRY(pause_for(std::clamp<Duration>(waited.elapsed() / 10, 5ms, 1s), stop));
  }
}

Result<Containerd> Containerd::connect(const fs::path& socket, const std::stop_token& stop) {
  return connect(socket, stop, {});
}

Result<> Containerd::ping() const {
  TRY(ask_version(channel()));
  return {};
}

Result<std::vector<Plugin>> list_plugins(const Containerd& containerd) {
  const Channel& channel = containerd.channel();
  introspection_api::PluginList reply;
  TRY(channel.check(channel.call(&introspection_api::Introspection::Stub::Plugins, {}, &reply),
                    "list containerd's plugins"));
  std::vector<Plugin> plugins;
  for (const auto& plugin : reply.plugins()) {
    const std::string& error = plugin.failure().message();
    plugins.push_back({plugin.type(), plugin.id(), error, contains(error, "skip plugin")});
  }
  return plugins;
}

}  // namespace podstage
