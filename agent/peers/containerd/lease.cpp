#include "peers/containerd/lease.h"

#include "base/crypto.h"
#include "leases.grpc.pb.h"
#include "peers/containerd/channel.h"

namespace podstage {
namespace {

namespace leases_api = containerd::services::leases::v1;

constexpr std::string_view lease_prefix = "podstage-";

grpc::Status delete_lease(const Channel& channel, const std::string& id, bool collect) {
  leases_api::DeleteLease request;
  request.set_id(id);
  request.set_collect_now(collect);
  return channel.call(&leases_api::Leases::Stub::Delete, request);
}

Result<> add_resource(const Channel& channel, const std::string& type, const std::string& id) {
  leases_api::LeaseResource request;
  request.set_lease(channel.lease);
  request.mutable_resource()->set_id(id);
  request.mutable_resource()->set_type(type);
  return channel.check(channel.call(&leases_api::Leases::Stub::AddResource, request), fmt::format("lease {}", id));
}

}  // namespace

Result<std::unique_ptr<Lease>> Lease::create(const Containerd& containerd) {
  leases_api::Lease request;
  request.set_id(std::string(lease_prefix) + to_hex(random_bytes(8)));
  // For when podstage is killed and never runs again.
  (*request.mutable_labels())["containerd.io/gc.expire"] = format_time(WallClock::now() + std::chrono::hours(24));
  auto channel = std::make_shared<Channel>(containerd.channel());
  TRY(channel->check(channel->call(&leases_api::Leases::Stub::Create, request), "create a lease"));
  channel->lease = request.id();
  Containerd leased = containerd;
  leased.channel_ = std::move(channel);
  return std::make_unique<Lease>(std::move(leased));
}

Lease::~Lease() {
  Channel channel = leased_.channel();
  // Also after a stop request, though briefly. If this fails, the next pass removes the lease.
  const bool stopping = std::exchange(channel.stop, {}).stop_requested();
  if (stopping) channel.timeout = std::chrono::milliseconds(300);
  std::ignore = delete_lease(channel, channel.lease, collect_ && !stopping);
}

Result<> Lease::remove_abandoned(const Containerd& containerd) {
  const Channel& channel = containerd.channel();
  leases_api::LeaseList reply;
  TRY(channel.check(channel.call(&leases_api::Leases::Stub::List, {}, &reply), "list containerd's leases"));
  for (const leases_api::Lease& lease : reply.leases()) {
    if (!lease.id().starts_with(lease_prefix)) continue;
    const grpc::Status status = delete_lease(channel, lease.id(), /*collect=*/true);
    if (!is_not_found(status)) TRY(channel.check(status, "remove an abandoned lease"));
  }
  return {};
}

Result<> Lease::hold_blob(const std::string& digest) const {
  return add_resource(leased_.channel(), "content", digest);
}

Result<> Lease::hold_snapshot(const std::string& snapshotter, const std::string& name) const {
  return add_resource(leased_.channel(), "snapshots/" + snapshotter, name);
}

}  // namespace podstage
