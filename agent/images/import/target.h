#pragma once

#include <atomic>

#include "images/import/job.h"
#include "images/import/pins.h"
#include "images/import/unsynced.h"
#include "peers/containerd/content.h"

namespace podstage {

// Where one pass puts things: the runtime's folder, and then the containerd that may have come out of it.
// For any thread.
class ImportTarget {
 public:
  ImportTarget(const PreloadJob& job, std::set<std::string> imported_before, std::stop_token stop)
      : job(job), imported_before(std::move(imported_before)), stop(std::move(stop)) {}

  const PreloadJob& job;
  const std::set<std::string> imported_before;  // See Catalog::targets().
  const std::stop_token stop;

  // Known only of the node's own containerd.
  [[nodiscard]] std::optional<fs::path> containerd_root() const;
  // On containerd's file system, where that is known.
  [[nodiscard]] fs::path spool_folder() const;
  [[nodiscard]] bool is_needed(const NamedImage& image) const;

  [[nodiscard]] UnsyncedLayers& unsynced() { return unsynced_; }

  // Once the runtime is there: has containerd started, and connects to it.
  [[nodiscard]] Result<> open();
  [[nodiscard]] bool is_open() const { return is_open_; }

  // The methods below need an open target.
  [[nodiscard]] const Containerd& containerd() const { return open_->containerd; }
  // containerd's root, if podstage may put blobs and layers there by itself.
  [[nodiscard]] std::optional<fs::path> shortcut() const {
    return has_known_layout(containerd()) ? containerd_root() : std::nullopt;
  }
  [[nodiscard]] Pins& pins() { return open_->pins; }
  // Calls on_image for each needed image that has been pinned since.
  void announce();
  // The same for an image whose archive has not ended yet, unless containerd has another by that name.
  [[nodiscard]] Result<> offer(const NamedImage& image);

 private:
  struct Open {
    Open(const Containerd& client, ImageRecords records, Strings registries)
        : containerd(client), pins(client, std::move(records), std::move(registries)) {}
    Containerd containerd;
    Pins pins;
  };

  void announce(const Reference& image);

  std::unique_ptr<Open> open_;
  std::atomic<bool> is_open_ = false;
  std::mutex mutex_;
  std::set<Reference> announced_;
  UnsyncedLayers unsynced_{job, stop};
};

}  // namespace podstage
