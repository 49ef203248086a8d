#include "snapshots/folder.h"

#include <fcntl.h>
#include <sys/file.h>

#include "base/files.h"
#include "images/import/space.h"

namespace podstage {

std::optional<Snapshot> SnapshotFolder::find(const std::string& name) const {
  const auto file = stat_path(path_of(name));
  if (!file || !S_ISREG(file->st_mode) || name.starts_with('.') || name.ends_with(".part")) return std::nullopt;
  return Snapshot{name, "file://" + (folder_ / name).native(),
                  time_in_name(name).value_or(WallClock::from_time_t(file->st_mtime)),
                  static_cast<std::uint64_t>(file->st_size)};
}

Result<Snapshots> SnapshotFolder::list() const {
  Snapshots all;
  for (const std::string& name : TRY(list_directory(root_ / folder_))) {
    if (auto snapshot = find(name)) all.push_back(std::move(*snapshot));
  }
  std::ranges::stable_sort(all, {}, &Snapshot::time);
  return all;
}

Result<Fd> SnapshotFolder::lock(const std::stop_token& stop) const {
  const fs::path folder = TRY(root_.guarded(folder_));
  TRY(root_.guarded(folder_.parent_path() / ".metadata"));
  if (folder_ == config_.layout().snapshots()) TRY(make_directories(folder, 0700));
  // Another folder may be on a disk that has not been mounted.
  if (!path_exists(folder)) {
    return fail({config_.settings.origin("etcd-snapshot-dir"),
                 fmt::format("the folder {} for the snapshots does not exist", folder_),
                 "create it, or mount its disk"});
  }
  Fd held = TRY(open_file(folder, O_RDONLY | O_DIRECTORY | O_NOFOLLOW));
  while (::flock(held.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
    TRY(pause_for(std::chrono::milliseconds(100), stop));
  return held;
}

Result<Snapshot> SnapshotFolder::save(const std::string& prefix, const ByteSource& source, std::uint64_t size,
                                      const std::string& metadata, const std::stop_token& stop) const {
  const std::string& node = config_.host.node_name;
  const bool compress = config_.settings.snapshots.compress;
  std::string name;
  for (std::time_t time = WallClock::to_time_t(WallClock::now()); name.empty() || find(name) || find(name + ".zip");
       ++time) {
    name = fmt::format("{}-{}-{}", prefix, node, time);
  }
  // Always the same two, so that crashes do not fill the disk.
  const fs::path plain = path_of(fmt::format(".{}.part", node));
  const fs::path zip = path_of(fmt::format(".{}.zip.part", node));
  const auto clean_up = [&] { std::ignore = remove_path(plain), std::ignore = remove_path(zip); };
  clean_up();
  const ScopeGuard leave_nothing(clean_up);

  TRY(require_room(root_ / folder_, size, "save a snapshot"));
  TRY(write_stream(
      plain, [&](const ByteSink& sink) { return read_verified(read_ahead(source), sink).and_then(sink); }, stop));
  // Only now: etcd cannot reuse a page of its database while a snapshot is being read.
  if (compress) {
    TRY(write_stream(zip, zipped(plain, name), stop));
    name += ".zip";
  }
  // Before the file appears, as the service may make its record at once.
  if (!metadata.empty()) {
    TRY(make_directories(metadata_of(name).parent_path(), 0700));
    TRY(write_file(metadata_of(name), metadata));
  }
  TRY(rename_synced(compress ? zip : plain, path_of(name)));
  return find(name).value();
}

Result<> SnapshotFolder::remove(const std::string& name) const {
  TRY(remove_path(path_of(name)));
  return remove_path(metadata_of(name));
}

}  // namespace podstage
