#pragma once

#include <google/protobuf/map.h>
#include <grpcpp/channel.h>
#include <grpcpp/client_context.h>

#include <functional>

#include "oci/image.h"
#include "peers/grpc/call.h"
#include "types.pb.h"

// What all gRPC calls to containerd share. Private to this folder.
namespace podstage {

using WireLabels = google::protobuf::Map<std::string, std::string>;

// For calls whose duration depends on the size of an image.
inline constexpr Duration transfer_timeout = std::chrono::hours(2);

class Channel;

// Gives one call its namespace and lease.
class CallContext : public StoppableContext {
 public:
  CallContext(const Channel& channel, std::optional<Duration> limit);
};

class Channel {
 public:
  [[nodiscard]] static Result<Channel> open(const fs::path& socket);

  // A call with one request and one reply, such as call(&Images::Stub::Get, request, &reply).
  template <class Stub, class Request, class Reply>
  [[nodiscard]] grpc::Status call(grpc::Status (Stub::*method)(grpc::ClientContext*, const Request&, Reply*),
                                  const std::type_identity_t<Request>& request,
                                  std::type_identity_t<Reply>* reply = nullptr,
                                  std::optional<Duration> limit = {}) const {
    CallContext context(*this, limit.value_or(timeout));
    Reply ignored;
    return (Stub(connection).*method)(&context, request, reply != nullptr ? reply : &ignored);
  }
  // "cannot <action>: <cause>", unless the status is OK.
  [[nodiscard]] Result<> check(const grpc::Status& status, std::string_view action) const;
  // The same, with the kind that fits the registry's answer.
  [[nodiscard]] Result<> check_pull(const grpc::Status& status, const std::string& image) const;

  std::shared_ptr<grpc::Channel> connection;
  std::stop_token stop;
  Duration timeout{};
  std::string lease;  // Holds whatever the calls create.
};

[[nodiscard]] inline bool is_not_found(const grpc::Status& status) { return status.error_code() == grpc::NOT_FOUND; }
[[nodiscard]] inline bool already_exists(const grpc::Status& status) {
  return status.error_code() == grpc::ALREADY_EXISTS;
}

[[nodiscard]] wire::Named named(const std::string& name);
[[nodiscard]] inline Labels from_wire(const WireLabels& labels) { return {labels.begin(), labels.end()}; }
[[nodiscard]] inline WireLabels to_wire(const Labels& labels) { return {labels.begin(), labels.end()}; }
[[nodiscard]] wire::Descriptor to_wire(const Descriptor& descriptor);
// An update with this mask touches only these labels.
void mask_labels(const Labels& labels, wire::FieldMask& mask);

}  // namespace podstage
