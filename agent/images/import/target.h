#pragma once

#include <atomic>

#include "images/import/job.h"
#include "images/import/pins.h"

namespace podstage {

// Where one pass puts things: the runtime's folder, and then the containerd that may have come out of it.
// For any thread.
class ImportTarget {
 public:
  ImportTarget(const PreloadJob& job, std::stop_token stop) : job(job), stop(std::move(stop)) {}

  const PreloadJob& job;
  const std::stop_token stop;

  // Known only of the node's own containerd.
  [[nodiscard]] std::optional<fs::path> containerd_root() const;
  // On containerd's file system, where that is known.
  [[nodiscard]] fs::path spool_folder() const;
  [[nodiscard]] bool is_needed(const NamedImage& image) const;

  // Once the runtime is there: has containerd started, and connects to it.
  [[nodiscard]] Result<> open();
  [[nodiscard]] bool is_open() const { return is_open_; }

  // The methods below need an open target.
  [[nodiscard]] const Containerd& containerd() const { return open_->containerd; }
  [[nodiscard]] Pins& pins() { return open_->pins; }
  // Calls on_image for each needed image that has been pinned since.
  void announce();

 private:
  struct Open {
    Open(const Containerd& client, ImageRecords records, Strings registries)
        : containerd(client), pins(client, std::move(records), std::move(registries)) {}
    Containerd containerd;
    Pins pins;
  };

  std::unique_ptr<Open> open_;
  std::atomic<bool> is_open_ = false;
  std::mutex mutex_;
  std::set<Reference> announced_;
};

}  // namespace podstage
