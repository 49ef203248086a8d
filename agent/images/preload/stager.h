#pragma once

#include <set>
#include <thread>

#include "images/preload/importer.h"

namespace podstage {

// Runs the image passes on a thread of their own, so that a pod waits for its image alone and not for the site's
// archives. again() is for any thread, the rest for one.
class ImageStager {
 public:
  using OnPass = std::function<void(const Result<PreloadReport>&)>;

  // `on_pass` is called on the stager's thread with each report of a pass that was not cancelled.
  ImageStager(ImageImporter& importer, OnPass on_pass) : importer_(importer), on_pass_(std::move(on_pass)) {}

  // Cancels what is running, and starts a pass of `job`.
  void begin(PreloadJob job, ContainerdSource source);
  // With ContainerdSource::unit, a pass uses containerd only after this: it may be about to restart.
  void containerd_is_up();
  // Another pass of the same job, once the running one has ended.
  void again();

  [[nodiscard]] Result<> wait_for_runtime(const std::stop_token& stop);
  enum class Until { this_pass_ends, it_arrives };
  [[nodiscard]] Result<> wait_for_image(const Reference& image, Until until, const std::stop_token& stop);
  // Also ends with a pass that has failed.
  [[nodiscard]] Result<> wait_for_add_ons(const std::stop_token& stop);
  [[nodiscard]] Result<PreloadReport> wait_for_pass(const std::stop_token& stop);

 private:
  void run(PreloadJob job, ContainerdSource source, const std::stop_token& stop);
  [[nodiscard]] Result<> provide_containerd(const PreloadJob& job, ContainerdSource source,
                                            const std::stop_token& stop);
  void update(const std::function<void()>& change);

  ImageImporter& importer_;
  OnPass on_pass_;

  std::mutex mutex_;
  std::condition_variable_any changed_;
  struct Staged {
    bool has_runtime = false;
    bool has_containerd = false;
    bool has_add_ons = false;
    bool pass_wanted = true;
    std::set<Reference> images;
    std::optional<Result<PreloadReport>> outcome;
  } staged_;

  std::jthread thread_;
};

}  // namespace podstage
