#include "peers/containerd/snapshots.h"

#include "base/handle.h"
#include "diff.grpc.pb.h"
#include "peers/containerd/channel.h"
#include "peers/containerd/content.h"
#include "snapshots.grpc.pb.h"

namespace podstage {
namespace {

namespace diff_api = containerd::services::diff::v1;
namespace snapshots_api = containerd::services::snapshots::v1;

// Where overlayfs keeps a new snapshot's own files.
Result<fs::path> upper_folder(const snapshots_api::Mounts& prepared) {
  constexpr std::string_view upper = "upperdir=";
  if (snapshots_api::Mount mount; prepared.mounts_size() == 1 && mount.ParseFromString(prepared.mounts(0))) {
    if (mount.type() == "bind") return mount.source();
    for (const std::string& option : mount.options()) {
      if (option.starts_with(upper)) return option.substr(upper.size());
    }
  }
  return fail("the snapshot is no overlay");
}

Result<> apply_layer(const Lease& lease, const ImageLayer& layer, const snapshots_api::Mounts& prepared,
                     std::string_view action) {
  const Channel& channel = lease.client().channel();
  diff_api::ApplyLayer apply;
  *apply.mutable_layer() = to_wire(layer.descriptor);
  *apply.mutable_mounts() = prepared.mounts();
  diff_api::AppliedLayer reply;
  TRY(channel.check(channel.call(&diff_api::Diff::Stub::Apply, apply, &reply, transfer_timeout), action));
  if (reply.applied().digest() != layer.diff_id) {
    return fail(fmt::format("layer {} has the wrong digest once unpacked: {} instead of {}", layer.descriptor.digest,
                            reply.applied().digest(), layer.diff_id),
                "save the image again");
  }
  return label_blob(lease.client(), layer.descriptor.digest, uncompressed_label(layer));
}

}  // namespace

Result<> unpack_layer(const Lease& lease, const std::string& snapshotter, const ImageLayer& layer,
                      const std::string& parent, const LayerWriter& writer) {
  const Channel& channel = lease.client().channel();
  const std::string action = fmt::format("unpack layer {}", layer.descriptor.digest);
  snapshots_api::Snapshot snapshot;
  snapshot.set_snapshotter(snapshotter);
  snapshot.set_key(layer.chain_id);
  if (const grpc::Status found = channel.call(&snapshots_api::Snapshots::Stub::Stat, snapshot); !is_not_found(found)) {
    TRY(channel.check(found, action));
    return lease.hold_snapshot(snapshotter, layer.chain_id);
  }

  // Some snapshotters know an unpack by this prefix.
  snapshot.set_key(fmt::format("extract-{} {}", channel.lease, layer.chain_id));
  snapshot.set_parent(parent);
  snapshots_api::Mounts prepared;
  TRY(channel.check(channel.call(&snapshots_api::Snapshots::Stub::Prepare, snapshot, &prepared, transfer_timeout),
                    action));
  ScopeGuard discard([&] { std::ignore = channel.call(&snapshots_api::Snapshots::Stub::Remove, snapshot); });

  if (!writer) {
    TRY(apply_layer(lease, layer, prepared, action));
  } else if (!upper_folder(prepared).and_then(writer)) {
    discard.dismiss();
    TRY(channel.check(channel.call(&snapshots_api::Snapshots::Stub::Remove, snapshot), action));
    return unpack_layer(lease, snapshotter, layer, parent);
  }

  snapshots_api::CommitSnapshot commit;
  commit.set_snapshotter(snapshotter);
  commit.set_name(layer.chain_id);
  commit.set_key(snapshot.key());
  const grpc::Status status = channel.call(&snapshots_api::Snapshots::Stub::Commit, commit, nullptr, transfer_timeout);
  if (already_exists(status)) return lease.hold_snapshot(snapshotter, layer.chain_id);  // CRI was quicker.
  TRY(channel.check(status, action));
  discard.dismiss();
  return {};
}

}  // namespace podstage
