#pragma once

#include <atomic>
#include <list>
#include <map>

#include "base/thread_pool.h"
#include "images/preload/preload.h"
#include "images/preload/pull_progress.h"
#include "peers/containerd/cri.h"

namespace podstage {

// Pulls images through CRI, a few at a time from each registry, while the rounds of a pass go on. It pins nothing.
// Belongs to one thread.
class Pulls {
 public:
  enum class Purpose { provide, restore };
  struct Outcome {
    Strings pulled;
    Strings restored;
    std::vector<PreloadFailure> failures;
    std::size_t running = 0;
  };

  Pulls(const PreloadJob& job, std::stop_token stop) : job_(job), stop_(std::move(stop)) {}

  // Before a round looks at containerd. For that round, only the pulls that have ended by now have ended.
  // With `retry`, those that have failed may be started again.
  void begin_round(bool retry);
  // `origin` is the list's line, if there is one. An image that was asked for before is not pulled again.
  void ask(const Reference& image, std::optional<Origin> origin, Purpose purpose);
  // In the order of asking. It cancels the pulls that this round has not asked for.
  [[nodiscard]] Outcome end_round();
  // Whether there are pulls to wait for, and none has ended since the round began.
  [[nodiscard]] bool are_all_running() const;

 private:
  struct Request {
    enum class State { running, ended, seen_ended };

    Reference image;
    std::optional<Origin> origin;
    Purpose purpose = Purpose::provide;
    bool is_wanted = true;
    std::stop_source cancel;
    Result<> result;
    std::atomic<State> state = State::running;
  };
  // The pulls from one registry.
  struct Lane {
    explicit Lane(std::size_t width) : pool(width) {}

    std::atomic<int> silences = 0;  // How many in a row have waited in vain.
    ThreadPool pool;
  };

  Result<> pull(const Reference& image, Lane& lane, const std::stop_token& stop) const;
  Result<> pull_as(const std::optional<PullLogin>& login, const Reference& image, Lane& lane,
                   const Containerd& containerd, const std::stop_token& stop) const;
  Result<> attempt(const std::optional<PullLogin>& login, const Reference& image, PullProgress& progress,
                   Duration first_silence, const std::stop_token& stop) const;

  const PreloadJob& job_;
  std::stop_token stop_;
  std::list<Request> requests_;
  std::map<Reference, Request*> by_image_;
  std::map<std::string, Lane> lanes_;
};

}  // namespace podstage
