#pragma once

#include <mutex>

#include "images/import/job.h"
#include "peers/containerd/records.h"

namespace podstage {

// Layers that containerd has recorded, and whose files may not be on the disk yet. After a power cut it would trust
// empty ones for good. So a file names them until they are synced, and pods need not wait for the disk.
class UnsyncedLayers {
 public:
  // Whether the machine has stopped, or a sync has failed, while some were unsynced.
  [[nodiscard]] static bool are_in_doubt(const Root& root, const Layout& layout);

  UnsyncedLayers(const PreloadJob& job, std::stop_token stop);

  // Of those in doubt, removes the snapshots and the damaged blobs. While pods run, that is left to the next boot.
  [[nodiscard]] Result<> remove_doubtful(const Containerd& containerd);
  // These two are for any thread, and come before containerd's record. The snapshot must get the labels.
  [[nodiscard]] Result<> add_blob(const fs::path& file);
  [[nodiscard]] Result<Labels> add_snapshot(const fs::path& folder);
  // Also syncs those of an earlier pass that was cut short.
  [[nodiscard]] Result<> sync();

 private:
  struct Record {
    std::string boot_id;  // Empty after a failed sync.
    std::string label;
    std::string snapshotter;
    Strings folders;  // One on each file system.
    Strings blobs;    // By the hex digits of their digests.
    bool operator==(const Record&) const = default;
  };

  [[nodiscard]] static std::optional<Record> read(const Root& root, const Layout& layout);
  [[nodiscard]] Record record_or_new() const;
  [[nodiscard]] Result<> write(const Record& record);
  [[nodiscard]] Result<std::size_t> remove_damaged_blobs(const Containerd& containerd, const Strings& blobs);
  [[nodiscard]] Result<> forget();

  const PreloadJob& job_;
  std::stop_token stop_;
  std::mutex mutex_;
  std::optional<Record> record_;
  std::vector<fs::path> blobs_;  // Those of this pass.
  std::vector<fs::path> snapshots_;
};

}  // namespace podstage
