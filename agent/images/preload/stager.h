#pragma once

#include <set>
#include <thread>

#include "images/preload/preload.h"
#include "images/preload/private_containerd.h"

namespace podstage {

// Runs the image passes on a thread of their own, so that a pod waits for its image alone and not for the site's
// archives. again() is for any thread, the rest for one.
class ImageStager {
 public:
  using OnPass = std::function<void(const Result<PreloadReport>&)>;
  enum class ContainerdSource {
    unit,       // Someone else starts it, and then calls containerd_is_up().
    as_needed,  // If none answers, a private one runs for as long as this object lives.
  };

  // `on_pass` is called on the stager's thread after each pass that was not cancelled.
  explicit ImageStager(OnPass on_pass) : on_pass_(std::move(on_pass)) {}

  // Cancels what is running, and starts a pass of `job`.
  void begin(PreloadJob job, ContainerdSource source);
  void containerd_is_up();
  // Another pass of the same job, once the running one has ended.
  void again();

  [[nodiscard]] Result<> wait_for_runtime(const std::stop_token& stop);
  // Fails when a pass ends without the image, unless `patient`: then a later pass may bring it.
  [[nodiscard]] Result<> wait_for_image(const Reference& image, bool patient, const std::stop_token& stop);
  [[nodiscard]] Result<PreloadReport> wait_for_pass(const std::stop_token& stop);

 private:
  void run(PreloadJob job, ContainerdSource source, const std::stop_token& stop);
  [[nodiscard]] Result<> provide_containerd(const PreloadJob& job, ContainerdSource source,
                                            const std::stop_token& stop);
  void update(const std::function<void()>& change);

  OnPass on_pass_;
  std::optional<PrivateContainerd> private_containerd_;

  std::mutex mutex_;
  std::condition_variable_any changed_;
  struct Progress {
    bool has_runtime = false;
    bool has_containerd = false;
    bool pass_wanted = true;
    std::set<Reference> images;
    std::optional<Result<PreloadReport>> outcome;
  } progress_;

  std::jthread thread_;
};

}  // namespace podstage
