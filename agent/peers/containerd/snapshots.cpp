#include "peers/containerd/snapshots.h"

#include <set>
#include "base/handle.h"
#include "diff.grpc.pb.h"
#include "oci/names.h"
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
  return fail("the snapshot is not an overlay");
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

using SnapshotEntry = snapshots_api::SnapshotList::Entry;

Result<std::vector<SnapshotEntry>> list_snapshots(const Channel& channel, const std::string& snapshotter) {
  snapshots_api::Snapshot request;
  request.set_snapshotter(snapshotter);
  CallContext context(channel, channel.timeout);
  const auto call = snapshots_api::Snapshots::Stub(channel.connection).List(&context, request);
  std::vector<SnapshotEntry> entries;
  for (snapshots_api::SnapshotList reply; call->Read(&reply);) {
    entries.insert(entries.end(), reply.entries().begin(), reply.entries().end());
  }
  TRY(channel.check(call->Finish(), "list containerd's snapshots"));
  return entries;
}

}  // namespace

Result<Strings> list_pull_unpacks(const Containerd& containerd, const std::string& snapshotter) {
  Strings keys;
  for (const SnapshotEntry& entry : TRY(list_snapshots(containerd.channel(), snapshotter))) {
    const std::string& key = entry.key();
    if (key.starts_with("extract-") && !key.starts_with("extract-podstage-")) keys.push_back(key);
  }
  return keys;
}

Result<std::size_t> remove_snapshots(const Containerd& containerd, const std::string& snapshotter,
                                     const Labels& labels) {
  const Channel& channel = containerd.channel();
  std::multimap<std::string, std::string> children;
  Strings doomed;
  for (const SnapshotEntry& entry : TRY(list_snapshots(channel, snapshotter))) {
    children.emplace(entry.parent(), entry.key());
    if (has_labels(from_wire(entry.labels()), labels)) doomed.push_back(entry.key());
  }
  // Each comes once more after its parent, so that going backwards meets every child before its parent.
  for (std::size_t at = 0; at < doomed.size(); ++at) {
    for (auto [child, end] = children.equal_range(doomed[at]); child != end; ++child) doomed.push_back(child->second);
  }
  std::set<std::string> removed;
  snapshots_api::Snapshot snapshot;
  snapshot.set_snapshotter(snapshotter);
  for (auto key = doomed.rbegin(); key != doomed.rend(); ++key) {
    if (!removed.insert(*key).second) continue;
    snapshot.set_key(*key);
    const grpc::Status status = channel.call(&snapshots_api::Snapshots::Stub::Remove, snapshot);
    if (!is_not_found(status)) TRY(channel.check(status, fmt::format("remove the snapshot {}", *key)));
  }
  return removed.size();
}

Result<> unpack_layer(const Lease& lease, const std::string& snapshotter, const ImageLayer& layer,
                      const std::string& parent, UnpackHooks hooks) {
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

  if (!hooks.write) {
    TRY(hooks.store_blob());
    TRY(apply_layer(lease, layer, prepared, action));
  } else if (!upper_folder(prepared).and_then(hooks.write)) {
    discard.dismiss();
    TRY(channel.check(channel.call(&snapshots_api::Snapshots::Stub::Remove, snapshot), action));
    hooks.write = {};
    return unpack_layer(lease, snapshotter, layer, parent, std::move(hooks));
  }

  snapshots_api::CommitSnapshot commit;
  // A snapshotter that gives no folder writes through a mount of its own, or takes a snapshot of the file system.
  if (const auto folder = upper_folder(prepared)) *commit.mutable_labels() = to_wire(TRY(hooks.before_commit(*folder)));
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
