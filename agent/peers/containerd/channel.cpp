#include "peers/containerd/channel.h"

#include <fcntl.h>
#include <grpcpp/create_channel_posix.h>
#include <re2/re2.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <span>

#include "base/files.h"

namespace podstage {
namespace {

constexpr int largest_message = 16 * mib;

// A socket's address holds 108 bytes, so the path goes through a descriptor.
Result<int> connect_socket(const fs::path& path) {
  const auto unreachable = [&] {
    Error error = path_failure("reach containerd at", path).value();
    error.kind = ErrorKind::unreachable;
    return fail(std::move(error));
  };
  const Fd entry{::open(path.c_str(), O_PATH | O_CLOEXEC)};
  if (!entry) return unreachable();
  sockaddr_un address{.sun_family = AF_UNIX};
  fmt::format_to(address.sun_path, "/proc/self/fd/{}", entry.get());
  const int descriptor = ::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
  if (descriptor < 0) return unreachable();
  if (::connect(descriptor, reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0) return descriptor;
  const Fd unconnected{descriptor};
  return unreachable();
}

// containerd gives most causes one and the same status code, so its words are turned into a kind here, and only here.
struct KnownCause {
  std::string_view words;
  ErrorKind kind;
  std::string_view remedy;
};

constexpr KnownCause known_causes[] = {
    {"no space left on device", ErrorKind::system, "free some space on containerd's file system, then try again"},
    {"snapshotter not loaded", ErrorKind::unsupported},
    {"failed to mount", ErrorKind::unsupported},
};

// Of a pull, where they tell how the registry failed.
constexpr KnownCause registry_causes[] = {
    {"network is unreachable", ErrorKind::unreachable},
    {"no route to host", ErrorKind::unreachable},
    {"no such host", ErrorKind::unreachable},
    {"dial udp", ErrorKind::unreachable},
    {"read udp", ErrorKind::unreachable},
    {"i/o timeout", ErrorKind::unreachable},
    {"dial tcp: lookup", ErrorKind::unreachable},
    {"not found", ErrorKind::refused},
    {"401 Unauthorized", ErrorKind::refused},
    {"403 Forbidden", ErrorKind::refused},
    {"authorization failed", ErrorKind::refused},
    {"access denied", ErrorKind::refused},
    {"no basic auth credentials", ErrorKind::refused},
    {"x509:", ErrorKind::tls},
    {"no match for platform", ErrorKind::unsupported},
};

KnownCause cause_in(const grpc::Status& status, std::span<const KnownCause> causes, KnownCause otherwise) {
  const auto found = std::ranges::find_if(
      causes, [&](const KnownCause& cause) { return contains(status.error_message(), cause.words); });
  return found != causes.end() ? *found : otherwise;
}

}  // namespace

CallContext::CallContext(const Channel& channel, std::optional<Duration> limit)
    : StoppableContext(channel.stop, limit) {
  AddMetadata("containerd-namespace", "k8s.io");
  if (!channel.lease.empty()) AddMetadata("containerd-lease", channel.lease);
}

Result<Channel> Channel::open(const fs::path& socket) {
  const int descriptor = TRY(connect_socket(socket));
  start_grpc();
  grpc::ChannelArguments arguments;
  arguments.SetMaxReceiveMessageSize(largest_message);
  arguments.SetInt(GRPC_ARG_HTTP2_BDP_PROBE, 0);  // Otherwise gRPC lets a quick sender fill ever more memory.
  // The channel owns the descriptor from here on.
  return Channel{.connection = grpc::CreateCustomInsecureChannelFromFd("containerd", descriptor, arguments)};
}

Result<> Channel::check(const grpc::Status& status, std::string_view action) const {
  if (status.ok()) return {};
  if (stop.stop_requested()) return interrupted();
  const std::string see_log = "look at containerd's log; run it again, and it continues where it stopped";
  if (status.error_code() == grpc::DEADLINE_EXCEEDED) {
    return fail(ErrorKind::timed_out, fmt::format("cannot {}: containerd did not answer in time", action), see_log);
  }
  if (status.error_code() == grpc::UNAVAILABLE) {
    return fail(ErrorKind::unreachable,
                fmt::format("cannot {}: containerd is unavailable ({})", action, status.error_message()), see_log);
  }
  const KnownCause cause = cause_in(status, known_causes, {.kind = ErrorKind::system});
  return fail(cause.kind, fmt::format("cannot {}: {}", action, status.error_message()), std::string(cause.remedy));
}

Result<> Channel::check_pull(const grpc::Status& status, const std::string& image) const {
  Result<> checked = check(status, "pull " + image);
  if (checked || stop.stop_requested()) return checked;
  checked.error().kind = cause_in(status, registry_causes, {.kind = checked.error().kind}).kind;
  // Each attempt has another local port, and the same fault must read the same.
  static const RE2 local_end(R"(\S+:\d+->)");
  RE2::GlobalReplace(&checked.error().problem, local_end, "");
  return checked;
}

wire::Named named(const std::string& name) {
  wire::Named request;
  request.set_name(name);
  return request;
}

wire::Descriptor to_wire(const Descriptor& descriptor) {
  wire::Descriptor message;
  message.set_media_type(descriptor.media_type);
  message.set_digest(descriptor.digest);
  message.set_size(static_cast<std::int64_t>(descriptor.size));
  return message;
}

void mask_labels(const Labels& labels, wire::FieldMask& mask) {
  for (const auto& [key, value] : labels) mask.add_paths("labels." + key);
}

}  // namespace podstage
