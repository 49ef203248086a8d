#pragma once

#include "snapshots/snapshot.h"
#include "snapshots/stream.h"

namespace podstage {

// The node's own snapshots. As in RKE2, any file in the folder counts as one.
class SnapshotFolder {
 public:
  SnapshotFolder(const Root& root, const NodeConfig& config) : root_(root), config_(config) {}

  // The oldest first.
  [[nodiscard]] Result<Snapshots> list() const;
  // Waits until no other process saves or removes a snapshot. None does while the result is open.
  [[nodiscard]] Result<Fd> lock(const std::stop_token& stop) const;
  // The file gets its name only when it is verified and synced. `size` is about how large it will be.
  [[nodiscard]] Result<Snapshot> save(const std::string& prefix, const ByteSource& source, std::uint64_t size,
                                      const std::string& metadata, const std::stop_token& stop) const;
  [[nodiscard]] Result<> remove(const std::string& name) const;

  // This process's paths.
  [[nodiscard]] fs::path path_of(const std::string& name) const { return root_ / folder_ / name; }
  // Of the file with what Rancher wants to know of a snapshot.
  [[nodiscard]] fs::path metadata_of(const std::string& name) const {
    return root_.entry(folder_.parent_path() / ".metadata") / name;
  }

 private:
  [[nodiscard]] std::optional<Snapshot> find(const std::string& name) const;

  Root root_;
  const NodeConfig& config_;
  const fs::path& folder_ = config_.settings.snapshots.folder;
};

}  // namespace podstage
