#include "snapshots/save.h"

#include <fcntl.h>
#include <sys/file.h>

#include "base/files.h"
#include "base/json.h"
#include "node/etcd/data.h"
#include "node/pods/document.h"
#include "snapshots/folder.h"
#include "snapshots/s3.h"
#include "snapshots/standing.h"

namespace podstage {
namespace {

// Picks from a place's snapshots, of which that many are to be kept.
using Choice = std::function<Snapshots(const Snapshots& all, int retention)>;

struct Removal {
  std::optional<SnapshotBucket> bucket;
  Snapshots chosen;

  [[nodiscard]] static Result<Removal> choose(const SnapshotSite& site, const Choice& choice) {
    auto bucket = TRY(SnapshotBucket::open(site));
    Removal removal{std::move(bucket)};
    removal.chosen = choice(TRY(SnapshotFolder(site.root, site.config).list()), site.settings().retention);
    if (!removal.bucket) return removal;
    const Snapshots remote = choice(TRY(removal.bucket->list()), removal.bucket->objects().settings().retention);
    removal.chosen.insert(removal.chosen.end(), remote.begin(), remote.end());
    return removal;
  }

  [[nodiscard]] Result<Snapshots> run(const SnapshotSite& site) const {
    for (const Snapshot& one : chosen)
      TRY(one.is_in_s3() ? bucket->remove(one.name) : SnapshotFolder(site.root, site.config).remove(one.name));
    return chosen;
  }
};

Result<Snapshots> prune(const SnapshotSite& site, const std::string& prefix, const std::string& spared) {
  const auto too_old = [&](const Snapshots& all, int retention) {
    return beyond_retention(all, prefix, retention, spared);
  };
  return TRY(Removal::choose(site, too_old)).run(site);
}

Result<Snapshot> save_file(const SnapshotSite& site, const SnapshotFolder& folder, EtcdClient& etcd,
                           const std::string& prefix) {
  const Layout& layout = site.config.layout();
  const Fd database = TRY(hold_database(site.root, layout));
  const ByteSource source = [&](const ByteSink& sink) -> Result<> {
    if (!database) return etcd.snapshot(sink, site.stop);
    Sha256 hash;
    TRY(read_pieces(database, etcd_database(layout), [&](std::string_view piece) {
      hash.update(piece);
      return sink(piece);
    }));
    return sink(from_hex(hash.finish()).value());
  };
  const auto extra =
      site.api.get("/api/v1/namespaces/kube-system/configmaps/rke2-etcd-snapshot-extra-metadata", site.stop);
  const Json metadata = value_at(extra.value_or(Json()), "/data");
  return folder.save(prefix, source, stat_path(site.root / etcd_database(layout)).value().st_size,
                     metadata.empty() ? "" : metadata.dump(), site.stop);
}

}  // namespace

Result<Fd> hold_database(const Root& root, const Layout& layout) {
  Fd file = TRY(open_file(TRY(root.guarded(etcd_database(layout))), O_RDONLY | O_NOFOLLOW));
  return ::flock(file.get(), LOCK_SH | LOCK_NB) == 0 ? std::move(file) : Fd{};
}

Result<SavedSnapshot> save_snapshot(const SnapshotSite& site, EtcdClient& etcd, const std::string& prefix,
                                    Pruning pruning) {
  const SnapshotFolder folder(site.root, site.config);
  const auto began = WallClock::now();
  const Stopwatch took;
  const auto note = [&](const std::optional<FailedSnapshot>& failure) {
    if (!site.stop.stop_requested())
      std::ignore = write_failure(site.root, site.config.layout(), failure);  // The disk may be full.
  };
  const auto lock = folder.lock(site.stop);
  const auto file = lock ? save_file(site, folder, etcd, prefix) : fail(lock.error());
  if (!file) {
    note(FailedSnapshot{fmt::format("{}-{}-{}", prefix, site.config.host.node_name, WallClock::to_time_t(began)), began,
                        false, file.error()});
    return fail(file.error());
  }
  site.reporter.info(event::snapshot_saved, fmt::format("saved the snapshot {} ({}) in {}", file->name,
                                                        format_bytes(file->size), took.text()));

  const Result<> upload = SnapshotBucket::open(site).and_then([&](const auto& bucket) -> Result<> {
    if (bucket) site.reporter.info(event::snapshot_saved, "uploaded " + TRY(bucket->upload(site, *file)).location);
    return {};
  });
  note(upload ? std::nullopt : std::optional{FailedSnapshot{file->name, began, true, upload.error()}});
  if (upload && pruning == Pruning::afterwards) {
    const auto pruned = in_context("cannot remove the old snapshots", prune(site, prefix, file->name));
    if (!pruned) site.reporter.warning(event::snapshot_failed, pruned.error());
  }
  return SavedSnapshot{*file, upload};
}

Result<Snapshots> prune_snapshots(const SnapshotSite& site, const std::string& prefix) {
  const Fd lock = TRY(SnapshotFolder(site.root, site.config).lock(site.stop));
  return prune(site, prefix, {});
}

Result<Snapshots> delete_snapshots(const SnapshotSite& site, const Strings& names) {
  const Fd lock = TRY(SnapshotFolder(site.root, site.config).lock(site.stop));
  const Removal removal = TRY(Removal::choose(site, [&](Snapshots all, int /*retention*/) {
    std::erase_if(all, [&](const Snapshot& one) { return !has_item(names, one.name); });
    return all;
  }));
  for (const std::string& name : names) {
    if (std::ranges::count(removal.chosen, name, &Snapshot::name) > 0) continue;
    return fail(fmt::format("there is no snapshot {:?}, so nothing was deleted", name),
                "`podstage etcd-snapshot list` shows the names");
  }
  return removal.run(site);
}

}  // namespace podstage
