#include "peers/containerd/channel.h"

#include <fcntl.h>
#include <grpc/byte_buffer_reader.h>
#include <grpc/grpc_posix.h>
#include <grpc/grpc_security.h>
#include <grpc/support/log.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "base/files.h"

namespace podstage {
namespace {

constexpr int largest_message = 16 * mib;

using ByteBuffer = Handle<grpc_byte_buffer, grpc_byte_buffer_destroy>;

class Slice {
 public:
  explicit Slice(grpc_slice slice = grpc_empty_slice()) : slice_(slice) {}
  Slice(const Slice&) = delete;
  Slice& operator=(const Slice&) = delete;
  ~Slice() { grpc_slice_unref(slice_); }

  [[nodiscard]] grpc_slice* get() { return &slice_; }
  [[nodiscard]] std::uint8_t* data() { return GRPC_SLICE_START_PTR(slice_); }
  [[nodiscard]] std::size_t size() const { return GRPC_SLICE_LENGTH(slice_); }

 private:
  grpc_slice slice_;
};

void start_grpc() {
  static std::once_flag started;
  std::call_once(started, [] {
    gpr_set_log_function([](gpr_log_func_args*) {});  // Every failure also comes back as a status.
    grpc_init();
  });
}

// A socket's address holds 108 bytes, so the path goes through a descriptor.
Result<int> connect_socket(const fs::path& path) {
  const std::string action = fmt::format("reach containerd at {}", path);
  const Fd entry{::open(path.c_str(), O_PATH | O_CLOEXEC)};
  if (!entry) return os_failure(errno, action);
  sockaddr_un address{.sun_family = AF_UNIX};
  fmt::format_to(address.sun_path, "/proc/self/fd/{}", entry.get());
  const int descriptor = ::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
  if (descriptor < 0) return os_failure(errno, action);
  if (::connect(descriptor, reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0) return descriptor;
  const Fd unconnected{descriptor};
  return os_failure(errno, action);
}

gpr_timespec deadline_after(std::optional<Duration> limit) {
  if (!limit) return gpr_inf_future(GPR_CLOCK_MONOTONIC);
  return gpr_time_add(gpr_now(GPR_CLOCK_MONOTONIC), gpr_time_from_nanos(limit->count(), GPR_TIMESPAN));
}

grpc_call* create_call(const Channel& channel, grpc_completion_queue* queue, std::string_view method,
                       std::optional<Duration> limit) {
  Slice path(grpc_slice_from_copied_buffer(method.data(), method.size()));
  return grpc_channel_create_call(channel.connection.get(), nullptr, 0, queue, *path.get(), nullptr,
                                  deadline_after(limit), nullptr);
}

}  // namespace

Result<Channel> Channel::open(const fs::path& socket) {
  const int descriptor = TRY(connect_socket(socket));
  start_grpc();
  grpc_arg options[] = {
      {GRPC_ARG_INTEGER, const_cast<char*>(GRPC_ARG_MAX_RECEIVE_MESSAGE_LENGTH), {.integer = largest_message}},
      // Otherwise gRPC lets a quick sender fill ever more memory.
      {GRPC_ARG_INTEGER, const_cast<char*>(GRPC_ARG_HTTP2_BDP_PROBE), {.integer = 0}},
  };
  const grpc_channel_args arguments{std::size(options), options};
  const Handle<grpc_channel_credentials, grpc_channel_credentials_release> plain{grpc_insecure_credentials_create()};
  // The channel owns the descriptor from here on.
  return Channel{.connection = {grpc_channel_create_from_fd("containerd", descriptor, plain.get(), &arguments),
                                grpc_channel_destroy}};
}

CallStatus Channel::call(std::string_view method, const Message& request, Message* reply,
                         std::optional<Duration> limit) const {
  wire::Empty ignored;
  Call call(*this, method, limit.value_or(timeout));
  call.send(request, /*is_last=*/true);
  call.receive(reply != nullptr ? *reply : ignored);
  return call.finish();
}

Result<> Channel::check(const CallStatus& status, std::string_view action) const {
  if (status.ok()) return {};
  if (stop.stop_requested()) return interrupted();
  const std::string see_log = "look at containerd's log; the next run finishes the job";
  if (status.code == GRPC_STATUS_DEADLINE_EXCEEDED) {
    return fail_for_now(fmt::format("cannot {}: containerd did not answer in time", action), see_log);
  }
  if (status.code == GRPC_STATUS_UNAVAILABLE) {
    return fail_for_now(fmt::format("cannot {}: containerd is unavailable ({})", action, status.message), see_log);
  }
  const bool disk_full = contains(status.message, "no space left on device");
  return fail_for_now(fmt::format("cannot {}: {}", action, status.message),
                      disk_full ? "free some space on containerd's file system, then try again" : "");
}

Call::Call(const Channel& channel, std::string_view method, std::optional<Duration> limit)
    : lease_(channel.lease),
      queue_(grpc_completion_queue_create_for_pluck(nullptr)),
      call_(create_call(channel, queue_.get(), method, limit)),
      on_stop_(channel.stop, [this] { grpc_call_cancel(call_.get(), nullptr); }) {}

bool Call::perform(const std::vector<grpc_op>& operations) {
  if (grpc_call_start_batch(call_.get(), operations.data(), operations.size(), this, nullptr) != GRPC_CALL_OK) {
    return false;
  }
  return grpc_completion_queue_pluck(queue_.get(), this, gpr_inf_future(GPR_CLOCK_MONOTONIC), nullptr).success != 0;
}

bool Call::send(const Message& message, bool is_last) {
  Slice bytes(grpc_slice_malloc(message.ByteSizeLong()));
  message.SerializeWithCachedSizesToArray(bytes.data());
  const ByteBuffer buffer{grpc_raw_byte_buffer_create(bytes.get(), 1)};
  Slice lease(grpc_slice_from_copied_string(lease_.c_str()));
  grpc_metadata headers[] = {
      {grpc_slice_from_static_string("containerd-namespace"), grpc_slice_from_static_string("k8s.io")},
      {grpc_slice_from_static_string("containerd-lease"), *lease.get()},
  };
  std::vector<grpc_op> operations{{.op = GRPC_OP_SEND_MESSAGE, .data = {.send_message = {buffer.get()}}}};
  if (!std::exchange(has_sent_, true)) {
    const std::size_t count = lease_.empty() ? 1 : 2;
    operations.push_back({.op = GRPC_OP_SEND_INITIAL_METADATA, .data = {.send_initial_metadata = {count, headers}}});
  }
  if (is_last) operations.push_back({.op = GRPC_OP_SEND_CLOSE_FROM_CLIENT});
  has_sent_last_ = is_last;
  return perform(operations);
}

bool Call::receive(Message& message) {
  grpc_byte_buffer* received = nullptr;
  std::vector<grpc_op> operations{{.op = GRPC_OP_RECV_MESSAGE, .data = {.recv_message = {&received}}}};
  if (!std::exchange(has_received_, true)) {
    operations.push_back({.op = GRPC_OP_RECV_INITIAL_METADATA, .data = {.recv_initial_metadata = {&reply_headers_}}});
  }
  perform(operations);
  const ByteBuffer buffer{received};
  grpc_byte_buffer_reader reader;
  if (!buffer || grpc_byte_buffer_reader_init(&reader, buffer.get()) == 0) return false;
  Slice bytes(grpc_byte_buffer_reader_readall(&reader));
  grpc_byte_buffer_reader_destroy(&reader);
  if (message.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()))) return true;
  grpc_call_cancel_with_status(call_.get(), GRPC_STATUS_INTERNAL, "containerd's reply cannot be read", nullptr);
  return false;
}

CallStatus Call::finish() {
  if (!std::exchange(has_sent_last_, true)) perform({{.op = GRPC_OP_SEND_CLOSE_FROM_CLIENT}});
  // The status comes only after every reply has been taken.
  for (wire::Empty ignored; receive(ignored);) {
  }
  CallStatus status{GRPC_STATUS_UNKNOWN};
  Slice details;
  perform({{.op = GRPC_OP_RECV_STATUS_ON_CLIENT,
            .data = {.recv_status_on_client = {&reply_trailers_, &status.code, details.get()}}}});
  status.message.assign(reinterpret_cast<const char*>(details.data()), details.size());
  return status;
}

wire::Named named(const std::string& name) {
  wire::Named request;
  request.set_name(name);
  return request;
}

Labels from_wire(const WireLabels& labels) {
  Labels result;
  for (const wire::Label& label : labels) result[label.key()] = label.value();
  return result;
}

void to_wire(const Labels& labels, WireLabels& into) {
  for (const auto& [key, value] : labels) {
    wire::Label& label = *into.Add();
    label.set_key(key);
    label.set_value(value);
  }
}

void to_wire(const Descriptor& descriptor, wire::Descriptor& into) {
  into.set_media_type(descriptor.media_type);
  into.set_digest(descriptor.digest);
  into.set_size(static_cast<std::int64_t>(descriptor.size));
}

void mask_labels(const Labels& labels, wire::FieldMask& mask) {
  for (const auto& [key, value] : labels) mask.add_paths("labels." + key);
}

}  // namespace podstage
