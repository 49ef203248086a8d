#include "images/preload/stager.h"

#include "peers/containerd/client.h"

namespace podstage {

void ImageStager::update(const std::function<void()>& change) {
  const std::scoped_lock lock(mutex_);
  change();
  changed_.notify_all();
}

void ImageStager::begin(PreloadJob job, ContainerdSource source) {
  thread_ = {};
  update([&] { progress_ = {}; });
  thread_ = std::jthread([this, source, job = std::move(job)](const std::stop_token& stop) { run(job, source, stop); });
}

void ImageStager::containerd_is_up() {
  update([&] { progress_.has_containerd = true; });
}

void ImageStager::again() {
  update([&] { progress_.pass_wanted = true; });
}

Result<> ImageStager::provide_containerd(const PreloadJob& job, ContainerdSource source, const std::stop_token& stop) {
  const fs::path socket = job.root / job.config.runtime_socket();
  if (source == ContainerdSource::as_needed) {
    if (private_containerd_ && Containerd::connect(socket, stop)) return {};
    if (stop.stop_requested()) return interrupted();
    private_containerd_.reset();
    private_containerd_ = TRY(PrivateContainerd::start_if_needed(job.root, job.config, job.registries, stop));
    return {};
  }
  {
    std::unique_lock lock(mutex_);
    if (!changed_.wait(lock, stop, [&] { return progress_.has_containerd; })) return interrupted();
  }
  TRY(Containerd::connect(socket, stop, {.wait_for_start = std::chrono::seconds(30)}));
  return {};
}

void ImageStager::run(PreloadJob job, ContainerdSource source, const std::stop_token& stop) {
  job.on_runtime = [&](const fs::path&) {
    update([&] { progress_.has_runtime = true; });
    return provide_containerd(job, source, stop);
  };
  job.on_image = [&](const Reference& image) { update([&] { progress_.images.insert(image); }); };
  for (;;) {
    {
      std::unique_lock lock(mutex_);
      if (!changed_.wait(lock, stop, [&] { return std::exchange(progress_.pass_wanted, false); })) return;
    }
    const Result<PreloadReport> outcome = preload(job, stop);
    if (stop.stop_requested()) return;
    on_pass_(outcome);
    update([&] { progress_.outcome = outcome; });
  }
}

Result<> ImageStager::wait_for_runtime(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  if (!changed_.wait(lock, stop, [&] { return progress_.has_runtime || progress_.outcome; })) return interrupted();
  if (progress_.has_runtime) return {};
  return fail(progress_.outcome->error());
}

Result<> ImageStager::wait_for_image(const Reference& image, bool patient, const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  const auto settled = [&] { return progress_.images.contains(image) || (progress_.outcome && !patient); };
  if (!changed_.wait(lock, stop, settled)) return interrupted();
  if (progress_.images.contains(image)) return {};
  return fail(TRY(*progress_.outcome).why_missing(image));
}

Result<PreloadReport> ImageStager::wait_for_pass(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  if (!changed_.wait(lock, stop, [&] { return progress_.outcome.has_value(); })) return interrupted();
  return *progress_.outcome;
}

}  // namespace podstage
