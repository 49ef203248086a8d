#pragma once

#include <deque>

#include "base/thread_pool.h"
#include "images/import/target.h"
#include "images/preload/preload.h"
#include "oci/names.h"
#include "peers/containerd/content.h"

namespace podstage {

// Pulls images through CRI and pins them, a few at a time from each registry. Belongs to one thread.
class Pulls {
 public:
  struct Outcome {
    Strings pulled;
    std::vector<PreloadFailure> failures;
  };

  explicit Pulls(ImportTarget& target) : target_(target) {}

  // `origin` is the list's line, if there is one. An image that was asked for before is left out.
  void start(const Reference& image, std::optional<Origin> origin);
  // Waits for them all. The results are in the order of asking.
  [[nodiscard]] Outcome finish();

 private:
  struct Request {
    Reference image;
    std::optional<Origin> origin;
    Result<> result;
  };

  // The pulls from one registry.
  struct Lane {
    explicit Lane(std::size_t width) : pool(width) {}
    std::atomic<int> silences = 0;  // How many in a row have waited in vain.
    ThreadPool pool;
  };

  Result<> pull(const Reference& image, std::atomic<int>& silences);
  Result<> attempt(const Reference& image, Duration timeout);
  [[nodiscard]] bool registry_has_answered(const Reference& image) const;

  ImportTarget& target_;
  std::deque<Request> requests_;
  std::set<std::string> asked_;
  Result<StoredBlobs> blobs_before_;
  std::map<std::string, Lane> lanes_;
};

}  // namespace podstage
