#include "peers/containerd/lease.h"

#include "base/crypto.h"
#include "peers/containerd/channel.h"

namespace podstage {
namespace {

constexpr std::string_view lease_prefix = "podstage-";

std::string leases_method(std::string_view name) {
  return fmt::format("/containerd.services.leases.v1.Leases/{}", name);
}

CallStatus delete_lease(const Channel& channel, const std::string& id, bool collect) {
  wire::DeleteLease request;
  request.set_id(id);
  request.set_collect_now(collect);
  return channel.call(leases_method("Delete"), request);
}

Result<> add_resource(const Channel& channel, const std::string& type, const std::string& id) {
  wire::AddLeaseResource request;
  request.set_lease(channel.lease);
  request.mutable_resource()->set_id(id);
  request.mutable_resource()->set_type(type);
  return channel.check(channel.call(leases_method("AddResource"), request), fmt::format("lease {}", id));
}

}  // namespace

Result<std::unique_ptr<Lease>> Lease::create(const Containerd& containerd) {
  wire::Lease request;
  request.set_id(std::string(lease_prefix) + to_hex(random_bytes(8)));
  // For when podstage is killed and never runs again.
  to_wire({{"containerd.io/gc.expire", format_time(WallClock::now() + std::chrono::hours(24))}},
          *request.mutable_labels());
  auto channel = std::make_shared<Channel>(containerd.channel());
  TRY(channel->check(channel->call(leases_method("Create"), request), "create a lease"));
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
  wire::LeaseList reply;
  TRY(channel.check(channel.call(leases_method("List"), wire::Empty{}, &reply), "list containerd's leases"));
  for (const wire::Lease& lease : reply.leases()) {
    if (!lease.id().starts_with(lease_prefix)) continue;
    const CallStatus status = delete_lease(channel, lease.id(), /*collect=*/true);
    if (!status.not_found()) TRY(channel.check(status, "remove an abandoned lease"));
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
