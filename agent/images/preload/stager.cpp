#include "images/preload/stager.h"

namespace podstage {

void ImageStager::update(const std::function<void()>& change) {
  const std::scoped_lock lock(mutex_);
  change();
  changed_.notify_all();
}

void ImageStager::begin(PreloadJob job, ContainerdSource source) {
  thread_ = {};
  update([&] { staged_ = {}; });
  thread_ = std::jthread([this, source, job = std::move(job)](const std::stop_token& stop) { run(job, source, stop); });
}

void ImageStager::containerd_is_up() {
  update([&] { staged_.has_containerd = true; });
}

void ImageStager::again() {
  update([&] { staged_.pass_wanted = true; });
}

Result<> ImageStager::provide_containerd(const PreloadJob& job, ContainerdSource source, const std::stop_token& stop) {
  if (source == ContainerdSource::unit) {
    std::unique_lock lock(mutex_);
    if (!changed_.wait(lock, stop, [&] { return staged_.has_containerd; })) return interrupted();
  }
  return importer_.reach_containerd(job, source, stop);
}

void ImageStager::run(PreloadJob job, ContainerdSource source, const std::stop_token& stop) {
  job.on_runtime = [&](const fs::path&) {
    update([&] { staged_.has_runtime = true; });
    return provide_containerd(job, source, stop);
  };
  job.on_image = [&](const Reference& image) { update([&] { staged_.images.insert(image); }); };
  job.on_add_ons = [&] { update([&] { staged_.has_add_ons = true; }); };
  job.on_interim = on_pass_;
  job.take_due = [&] {
    const std::scoped_lock lock(mutex_);
    return std::exchange(staged_.pass_wanted, false);
  };
  for (;;) {
    {
      std::unique_lock lock(mutex_);
      if (!changed_.wait(lock, stop, [&] { return std::exchange(staged_.pass_wanted, false); })) return;
    }
    const Result<PreloadReport> outcome = importer_.run(job, stop);
    if (stop.stop_requested()) return;
    job.node_boots = false;
    on_pass_(outcome);
    update([&] { staged_.outcome = outcome; });
  }
}

Result<> ImageStager::wait_for_runtime(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  if (!changed_.wait(lock, stop, [&] { return staged_.has_runtime || staged_.outcome; })) return interrupted();
  if (staged_.has_runtime) return {};
  return fail(staged_.outcome->error());
}

Result<> ImageStager::wait_for_image(const Reference& image, Until until, const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  const auto settled = [&] {
    return staged_.images.contains(image) || (staged_.outcome && until == Until::this_pass_ends);
  };
  if (!changed_.wait(lock, stop, settled)) return interrupted();
  if (staged_.images.contains(image)) return {};
  return fail(TRY(*staged_.outcome).why_missing(image));
}

Result<> ImageStager::wait_for_add_ons(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  if (!changed_.wait(lock, stop, [&] { return staged_.has_add_ons || staged_.outcome; })) return interrupted();
  return {};
}

Result<PreloadReport> ImageStager::wait_for_pass(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  if (!changed_.wait(lock, stop, [&] { return staged_.outcome.has_value(); })) return interrupted();
  return *staged_.outcome;
}

}  // namespace podstage
