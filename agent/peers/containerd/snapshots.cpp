#include "peers/containerd/snapshots.h"

#include "base/log.h"
#include "peers/containerd/channel.h"
#include "peers/containerd/content.h"

namespace podstage {
namespace {

std::string snapshots_method(std::string_view name) {
  return fmt::format("/containerd.services.snapshots.v1.Snapshots/{}", name);
}

// Where overlayfs keeps a new snapshot's own files.
Result<fs::path> upper_folder(const wire::Mounts& prepared) {
  constexpr std::string_view upper = "upperdir=";
  if (wire::Mount mount; prepared.mounts_size() == 1 && mount.ParseFromString(prepared.mounts(0))) {
    if (mount.type() == "bind") return mount.source();
    for (const std::string& option : mount.options()) {
      if (option.starts_with(upper)) return option.substr(upper.size());
    }
  }
  return fail("the snapshot is no overlay");
}

Result<> apply_layer(const Lease& lease, const ImageLayer& layer, const wire::Mounts& prepared,
                     std::string_view action) {
  const Channel& channel = lease.client().channel();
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
  return label_blob(lease.client(), layer.descriptor.digest, uncompressed_label(layer));
}

}  // namespace

Result<> unpack_layer(const Lease& lease, const std::string& snapshotter, const ImageLayer& layer,
                      const std::string& parent, const LayerWriter& writer) {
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

  if (!writer) {
    TRY(apply_layer(lease, layer, prepared, action));
  } else if (const Result<> written = upper_folder(prepared).and_then(writer); !written) {
    log::debug(fmt::format("containerd unpacks layer {}: {}", layer.descriptor.digest, written.error().problem));
    discard.dismiss();
    TRY(channel.check(channel.call(snapshots_method("Remove"), snapshot), action));
    return unpack_layer(lease, snapshotter, layer, parent);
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
