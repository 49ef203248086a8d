#include "images/preload/pulls.h"

#include "peers/containerd/cri.h"

namespace podstage {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t pulls_at_a_time = 3;
constexpr int pull_attempts = 4;
// A one-shot command must give up within a minute on a registry that keeps silent. But a mirror may merely lack some
// images, with silence behind it, so a few more get a brief chance before the rest are given up.
constexpr auto longest_silence = 40s;
constexpr auto brief_silence = 2s;
constexpr int most_silences = 12;

Failure no_answer(const Reference& image) {
  return fail(ErrorKind::unreachable, fmt::format("cannot pull {}: the registry does not answer", image.canonical()));
}

}  // namespace

void Pulls::start(const Reference& image, std::optional<Origin> origin) {
  if (!asked_.insert(image.canonical()).second) return;
  if (requests_.empty()) blobs_before_ = list_blobs(target_.containerd());
  Request& request = requests_.emplace_back(Request{image, std::move(origin)});
  Lane& lane = lanes_.try_emplace(image.registry, pulls_at_a_time).first->second;
  lane.pool.add([this, &request, &lane] { request.result = pull(request.image, lane.silences); });
}

Result<> Pulls::pull(const Reference& image, std::atomic<int>& silences) {
  TRY(in_context("cannot pull " + image.canonical(), wait_for_cri(target_.containerd(), 30s)));
  const Stopwatch watch;
  for (int number = 1;; ++number) {
    if (silences >= most_silences) return no_answer(image);
    target_.job.reporter.progress({"pulling " + image.canonical()});
    Result<> pulled = attempt(image, silences > 0 ? brief_silence : longest_silence);
    if (pulled) break;
    if (pulled.error().kind == ErrorKind::unreachable) {
      if (watch.elapsed() >= brief_silence) ++silences;
      return pulled;
    }
    if (number == pull_attempts || watch.elapsed() > 10s || !pulled.error().transient()) return pulled;
    TRY(pause_for(125ms * (1 << number), target_.stop));
  }
  silences = 0;
  if (TRY(target_.pins().adopt_pulled(image)) == Pins::Adopted::absent) {
    return fail(fmt::format("{} was pulled, but containerd has no record of it", image.canonical()));
  }
  target_.announce();
  return {};
}

// CRI tells nothing of a pull's progress, but its first step stores a manifest, labelled with the repository.
bool Pulls::registry_has_answered(const Reference& image) const {
  const auto blobs = list_blobs(target_.containerd());
  if (!blobs || !blobs_before_) return false;
  const std::string key = source_labels(image, {}).begin()->first;
  return std::ranges::any_of(*blobs, [&](const auto& entry) {
    const auto& [digest, blob] = entry;
    const auto before = blobs_before_->find(digest);
    const auto label = blob.labels.find(key);
    return label != blob.labels.end() && has_item(split(label->second, ','), image.repository) &&
           (before == blobs_before_->end() || before->second.labels != blob.labels);
  });
}

Result<> Pulls::attempt(const Reference& image, Duration timeout) {
  std::stop_source cancel;
  const std::stop_callback on_stop(target_.stop, [&] { cancel.request_stop(); });
  const std::jthread watchdog([&](const std::stop_token& ended) {
    if (pause_for(timeout, ended) && !registry_has_answered(image)) cancel.request_stop();
  });
  const PreloadJob& job = target_.job;
  const Containerd containerd = TRY(Containerd::connect(job.root / job.config.runtime_socket(), cancel.get_token()));
  Result<> pulled = pull_image(containerd, image.canonical());
  if (pulled || !cancel.stop_requested()) return pulled;
  return no_answer(image);
}

Pulls::Outcome Pulls::finish() {
  for (auto& [registry, lane] : lanes_) lane.pool.wait();
  Outcome outcome;
  for (const auto& [image, origin, result] : requests_) {
    if (result) {
      outcome.pulled.push_back(image.canonical());
      continue;
    }
    Error& failure =
        outcome.failures.emplace_back(PreloadFailure{PreloadFailure::Source::pull, result.error(), image}).error;
    failure.origin = origin;
    if (!failure.remedy.empty()) continue;
    failure.remedy =
        fmt::format("check the name, the network and registries.yaml; or put an archive that holds it in {}",
                    target_.job.config.layout().images());
  }
  if (!requests_.empty()) target_.job.reporter.progress({});
  return outcome;
}

}  // namespace podstage
