#include "preload/pulls.h"

#include <span>

#include "base/log.h"
#include "containerd/cri.h"

namespace podstage {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t pulls_at_a_time = 3;
constexpr int pull_attempts = 4;
// A one-shot command must give up within a minute, however many mirrors keep silent.
constexpr auto longest_silence = 45s;

// CRI gives every cause the same status code, so only containerd's words tell them apart.
constexpr std::string_view out_of_reach[] = {
    "network is unreachable", "no route to host", "no such host", "dial udp", "read udp", "i/o timeout",
    "has not answered",       "dial tcp: lookup"};
constexpr std::string_view refused_for_good[] = {
    "not found", "401 Unauthorized",      "403 Forbidden", "authorization failed", "access denied",
    "x509:",     "no match for platform", "is unavailable"};

bool mentions(const Error& failure, std::span<const std::string_view> phrases) {
  return std::ranges::any_of(phrases, [&](std::string_view phrase) { return contains(failure.problem, phrase); });
}

}  // namespace

void Pulls::start(const Reference& image, std::optional<Origin> origin) {
  if (!asked_.insert(image.canonical()).second) return;
  if (requests_.empty()) blobs_before_ = list_blobs(destination_.containerd());
  Request& request = requests_.emplace_back(Request{image, std::move(origin)});
  Workers& workers = workers_.try_emplace(image.registry, pulls_at_a_time).first->second;
  workers.add([this, &request] { request.result = pull(request.image); });
}

Result<> Pulls::pull(const Reference& image) {
  TRY(in_context("cannot pull " + image.canonical(), wait_for_cri(destination_.containerd(), 30s)));
  const Stopwatch watch;
  for (int number = 1;; ++number) {
    std::unique_lock lock(mutex_);
    if (const auto known = unreachable_.find(image.registry); known != unreachable_.end()) {
      return fail(fmt::format("cannot pull {}: {}", image.canonical(), known->second.problem));
    }
    lock.unlock();
    log::status("pulling " + image.canonical());
    Result<> pulled = attempt(image);
    if (pulled) break;
    if (mentions(pulled.error(), out_of_reach)) {
      // The rest of this registry's images would each take as long to fail. Their cause is the end of this one's.
      const std::string& problem = pulled.error().problem;
      const std::size_t dial = problem.rfind("dial ");
      const std::string cause = dial == std::string::npos ? "it does not answer" : problem.substr(dial);
      lock.lock();
      unreachable_.emplace(image.registry,
                           Error{.problem = fmt::format("{} is out of reach: {}", image.registry, cause)});
      return pulled;
    }
    if (number == pull_attempts || watch.elapsed() > 10s || mentions(pulled.error(), refused_for_good)) return pulled;
    TRY(pause_for(125ms * (1 << number), destination_.stop));
  }
  if (TRY(destination_.pins().adopt_pulled(image)) == Pins::Adopted::absent) {
    return fail(fmt::format("{} was pulled, but containerd has no record of it", image.canonical()));
  }
  destination_.announce();
  return {};
}

// CRI tells nothing of a pull's progress, but its first step stores a manifest, labelled with the repository.
bool Pulls::registry_has_answered(const Reference& image) const {
  const auto blobs = list_blobs(destination_.containerd());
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

Result<> Pulls::attempt(const Reference& image) {
  std::stop_source cancel;
  const std::stop_callback on_stop(destination_.stop, [&] { cancel.request_stop(); });
  const std::jthread watchdog([&](const std::stop_token& ended) {
    if (pause_for(longest_silence, ended) && !registry_has_answered(image)) cancel.request_stop();
  });
  const PreloadJob& job = destination_.job;
  const Containerd containerd = TRY(Containerd::connect(job.root / job.config.runtime_socket(), cancel.get_token()));
  Result<> pulled = pull_image(containerd, image.canonical());
  if (pulled || !cancel.stop_requested()) return pulled;
  return fail(
      fmt::format("cannot pull {}: the registry has not answered in {} s", image.canonical(), longest_silence.count()));
}

Pulls::Outcome Pulls::finish() {
  for (auto& [registry, workers] : workers_) workers.wait();
  Outcome outcome;
  for (const auto& [image, origin, result] : requests_) {
    if (result) {
      outcome.pulled.push_back(image.canonical());
      continue;
    }
    Error& failure = outcome.failures.emplace_back(result.error());
    failure.origin = origin;
    if (!failure.remedy.empty()) continue;
    failure.remedy =
        fmt::format("check the name, the network and registries.yaml; or put an archive that holds it in {}",
                    destination_.job.config.layout().images());
  }
  if (!requests_.empty()) log::status("");
  return outcome;
}

}  // namespace podstage
