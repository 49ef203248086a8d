#include "containerd/snapshots.h"

#include "containerd/channel.h"

namespace podstage {
namespace {

std::string snapshots_method(std::string_view name) {
  return fmt::format("/containerd.services.snapshots.v1.Snapshots/{}", name);
}

}  // namespace

Result<> unpack_layer(const Lease& lease, const std::string& snapshotter, const ImageLayer& layer,
                      const std::string& parent) {
  const Channel& channel = lease.client().channel();
  const std::string action = fmt::format("unpack layer {}", layer.descriptor.digest);
  wire::Snapshot snapshot;
  snapshot.set_snapshotter(snapshotter);
  snapshot.set_key(layer.chain_id);
  if (const CallStatus found = channel.call(snapshots_method("Stat"), snapshot); !found.not_found()) {
    TRY(channel.check(found, action));
    return lease.hold_snapshot(snapshotter, layer.chain_id);
  }

  // Some snapshotters know an unpack by this prefix.
  snapshot.set_key(fmt::format("extract-{} {}", channel.lease, layer.chain_id));
  snapshot.set_parent(parent);
  wire::Mounts prepared;
  TRY(channel.check(channel.call(snapshots_method("Prepare"), snapshot, &prepared, transfer_timeout), action));
  ScopeGuard discard([&] { std::ignore = channel.call(snapshots_method("Remove"), snapshot); });

  wire::Apply apply;
  to_wire(layer.descriptor, *apply.mutable_layer());
  *apply.mutable_mounts() = prepared.mounts();
  wire::ApplyReply reply;
  TRY(channel.check(channel.call("/containerd.services.diff.v1.Diff/Apply", apply, &reply, transfer_timeout), action));
  if (reply.applied().digest() != layer.diff_id) {
    return fail(fmt::format("layer {} has the wrong digest once unpacked: {} instead of {}", layer.descriptor.digest,
                            reply.applied().digest(), layer.diff_id),
                "save the image again");
  }

  wire::CommitSnapshot commit;
  commit.set_snapshotter(snapshotter);
  commit.set_name(layer.chain_id);
  commit.set_key(snapshot.key());
  const CallStatus status = channel.call(snapshots_method("Commit"), commit, nullptr, transfer_timeout);
  if (status.already_exists()) return lease.hold_snapshot(snapshotter, layer.chain_id);  // CRI was quicker.
  TRY(channel.check(status, action));
  discard.dismiss();
  return {};
}

bool cannot_unpack_anything(const Error& failure) {
  return contains(failure.problem, "snapshotter not loaded") || contains(failure.problem, "failed to mount");
}

}  // namespace podstage
