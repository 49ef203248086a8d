#include "images/import/unsynced.h"

#include <fcntl.h>

#include "base/crypto.h"
#include "base/durable.h"
#include "base/json.h"
#include "base/managed_file.h"
#include "peers/containerd/content.h"
#include "peers/containerd/cri.h"
#include "peers/containerd/snapshots.h"

namespace podstage {
namespace {

fs::path unsynced_path(const Layout& layout) { return layout.state() / "unsynced-layers.json"; }

Labels import_label(const std::string& value) { return {{"podstage.io/import", value}}; }

// Also under --root, as what is not synced lies in this kernel's memory.
std::string this_boot() { return std::string(trim(read_file("/proc/sys/kernel/random/boot_id").value_or("unknown"))); }

// By what the disk has, which after a failed write is not what memory has.
Result<bool> is_whole_blob(const fs::path& path, const std::stop_token& stop) {
  const auto file = open_file(path, O_RDONLY);
  if (!file) return false;
  ::posix_fadvise(file->get(), 0, 0, POSIX_FADV_DONTNEED);
  std::string piece(mib, '\0');
  Sha256 sum;
  for (ssize_t count = 0; (count = TEMP_FAILURE_RETRY(::read(file->get(), piece.data(), piece.size()))) > 0;) {
    if (stop.stop_requested()) return interrupted();
    sum.update({piece.data(), static_cast<std::size_t>(count)});
  }
  return sum.finish() == path.filename();
}

}  // namespace

UnsyncedLayers::UnsyncedLayers(const PreloadJob& job, std::stop_token stop)
    : job_(job), stop_(std::move(stop)), record_(read(job.root, job.config.layout())) {}

std::optional<UnsyncedLayers::Record> UnsyncedLayers::read(const Root& root, const Layout& layout) {
  const auto decode = [](const Json& json) -> Result<std::optional<Record>> {
    return Record{json.at("boot_id"), json.at("label"), json.at("snapshotter"), json.at("folders"), json.at("blobs")};
  };
  const fs::path path = root / unsynced_path(layout);
  return decode_json(read_file(path).value_or(""), path, decode).value_or(std::nullopt);
}

UnsyncedLayers::Record UnsyncedLayers::record_or_new() const {
  return record_ ? *record_ : Record{this_boot(), to_hex(random_bytes(8)), job_.config.settings.snapshotter};
}

Result<> UnsyncedLayers::write(const Record& record) {
  if (record_ == record) return {};
  const Json json{{"boot_id", record.boot_id},
                  {"label", record.label},
                  {"snapshotter", record.snapshotter},
                  {"folders", record.folders},
                  {"blobs", record.blobs}};
  TRY(ensure_file(job_.root, {unsynced_path(job_.config.layout()), pretty_json(json)}));
  record_ = record;
  return {};
}

Result<> UnsyncedLayers::forget() {
  record_.reset();
  return remove_path(job_.root / unsynced_path(job_.config.layout()));
}

bool UnsyncedLayers::are_in_doubt(const Root& root, const Layout& layout) {
  const auto record = read(root, layout);
  return record && record->boot_id != this_boot();
}

Result<> UnsyncedLayers::remove_doubtful(const Containerd& containerd) {
  if (!record_ || record_->boot_id == this_boot()) return {};
  const Record record = *record_;
  // A containerd without CRI runs no pods.
  if (wait_for_cri(containerd, std::chrono::seconds(60))) {
    const CriPods pods = TRY(containerd_cri().list(job_.root / job_.config.runtime_socket(), stop_));
    if (std::ranges::any_of(pods.sandboxes, &Sandbox::ready)) return {};
  }
  const std::size_t unpacked = TRY(remove_snapshots(containerd, record.snapshotter, import_label(record.label)));
  const std::size_t damaged = TRY(remove_damaged_blobs(containerd, record.blobs));
  if (unpacked + damaged > 0) {
    job_.reporter.info(event::none, fmt::format("the last import may not have reached the disk, so it is done again: "
                                                "removed {} and {}",
                                                counted(unpacked, "unpacked layer"), counted(damaged, "damaged blob")));
  }
  return forget();
}

Result<std::size_t> UnsyncedLayers::remove_damaged_blobs(const Containerd& containerd, const Strings& blobs) {
  std::size_t removed = 0;
  for (const std::string& hex : job_.config.owns_containerd() ? blobs : Strings{}) {
    const std::string digest = "sha256:" + hex;
    const fs::path file = blob_path(job_.root / job_.config.layout().containerd_root(), digest);
    if (TRY(is_whole_blob(file, stop_))) continue;
    TRY(remove_blob(containerd, digest));
    TRY(remove_path(file));
    ++removed;
  }
  return removed;
}

Result<> UnsyncedLayers::add_blob(const fs::path& file) {
  const std::scoped_lock lock(mutex_);
  Record record = record_or_new();
  add_once(record.folders, file.parent_path().native());
  add_once(record.blobs, file.filename().native());
  blobs_.push_back(file);
  return write(record);
}

Result<Labels> UnsyncedLayers::add_snapshot(const fs::path& folder) {
  const std::scoped_lock lock(mutex_);
  Record record = record_or_new();
  // A snapshot's own folder may be gone by the time of the sync.
  add_once(record.folders, folder.parent_path().parent_path().native());
  snapshots_.push_back(folder);
  TRY(write(record));
  return import_label(record.label);
}

Result<> UnsyncedLayers::sync() {
  TRY(remove_unfinished(job_.root / unsynced_path(job_.config.layout())));
  if (!record_) return {};
  Record record = *record_;
  job_.reporter.notice({job_.node_boots ? Notice::Level::info : Notice::Level::debug,
                        event::none,
                        {.problem = "the images are usable; waiting until their layers are on the disk"}});
  const auto write_and_sync = [&]() -> Result<> {
    for (const fs::path& file : blobs_) TRY(write_back(file, stop_));
    for (const fs::path& folder : snapshots_) TRY(write_back_tree(folder, stop_));
    for (const std::string& folder : record.folders) TRY(sync_file_system(folder));
    return {};
  };
  Result<> synced = write_and_sync();
  if (!synced && stop_.stop_requested()) return synced;
  if (synced) return record.boot_id == this_boot() ? forget() : Result<>{};
  record.boot_id.clear();
  TRY(write(record));
  return synced;
}

}  // namespace podstage
