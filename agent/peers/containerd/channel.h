#pragma once

#include <grpc/grpc.h>

#include <functional>

#include "base/clock.h"
#include "base/handle.h"
#include "containerd.pb.h"
#include "oci/image.h"

// gRPC calls by method path. Private to this folder.
namespace podstage {

using Message = google::protobuf::MessageLite;
using WireLabels = google::protobuf::RepeatedPtrField<wire::Label>;

// For calls whose duration depends on the size of an image.
inline constexpr Duration transfer_timeout = std::chrono::hours(2);

struct CallStatus {
  grpc_status_code code = GRPC_STATUS_OK;
  std::string message;

  [[nodiscard]] bool ok() const { return code == GRPC_STATUS_OK; }
  [[nodiscard]] bool not_found() const { return code == GRPC_STATUS_NOT_FOUND; }
  [[nodiscard]] bool already_exists() const { return code == GRPC_STATUS_ALREADY_EXISTS; }
};

class Channel {
 public:
  [[nodiscard]] static Result<Channel> open(const fs::path& socket);

  [[nodiscard]] CallStatus call(std::string_view method, const Message& request, Message* reply = nullptr,
                                std::optional<Duration> limit = {}) const;
  // "cannot <action>: <cause>", unless the status is OK.
  [[nodiscard]] Result<> check(const CallStatus& status, std::string_view action) const;

  std::shared_ptr<grpc_channel> connection;
  std::stop_token stop;
  Duration timeout{};
  std::string lease;  // Holds whatever the calls create.
};

// One call, with any number of messages each way. For one thread.
class Call {
 public:
  // Without a limit it may last for ever.
  Call(const Channel& channel, std::string_view method, std::optional<Duration> limit);

  // Both return false once the call has ended; finish() then says why.
  bool send(const Message& message, bool is_last = false);
  bool receive(Message& message);
  [[nodiscard]] CallStatus finish();

 private:
  struct Metadata : grpc_metadata_array {
    Metadata() { grpc_metadata_array_init(this); }
    Metadata(const Metadata&) = delete;
    ~Metadata() { grpc_metadata_array_destroy(this); }
  };

  bool perform(const std::vector<grpc_op>& operations);

  std::string lease_;
  Metadata reply_headers_;  // Never read, but gRPC wants a place for both.
  Metadata reply_trailers_;
  Handle<grpc_completion_queue, grpc_completion_queue_destroy> queue_;
  Handle<grpc_call, grpc_call_unref> call_;
  std::stop_callback<std::function<void()>> on_stop_;
  bool has_sent_ = false;
  bool has_sent_last_ = false;
  bool has_received_ = false;
};

[[nodiscard]] wire::Named named(const std::string& name);
[[nodiscard]] Labels from_wire(const WireLabels& labels);
void to_wire(const Labels& labels, WireLabels& into);
void to_wire(const Descriptor& descriptor, wire::Descriptor& into);
// An update with this mask touches only these labels.
void mask_labels(const Labels& labels, wire::FieldMask& mask);

}  // namespace podstage
