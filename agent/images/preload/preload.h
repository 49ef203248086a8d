#pragma once

#include <stop_token>

#include "base/clock.h"
#include "base/events.h"
#include "images/import/job.h"

// One pass over agent/images: afterwards the runtime is unpacked, and every image is in containerd and pinned.
namespace podstage {

struct PreloadWarning {
  event::Id id;
  Error problem;
  std::string image;
  bool operator==(const PreloadWarning& other) const { return problem == other.problem; }
};

struct PreloadFailure {
  enum class Source { archive, list, pull, bookkeeping };
  Source source;
  Error error;
  std::optional<Reference> image;  // Set if a pull has failed.
  bool operator==(const PreloadFailure&) const = default;
};

struct PreloadReport {
  std::vector<PreloadFailure> failures;
  // Needed, and still not in containerd. In the last report, never without a failure that gives the cause.
  std::vector<Reference> missing;
  std::vector<PreloadWarning> warnings;
  bool worth_retrying = false;  // A failure may go away with no file changed: a pull, a full disk.
  bool is_interim = false;      // Pulls are running, so another report follows. It does not repeat what was done.

  std::size_t images = 0;  // How many are pinned now, aliases aside.
  Strings imported;        // Names, as containerd spells them.
  Strings pulled;
  Strings restored;  // Were deleted or unpinned since an earlier pass.
  Strings released;
  std::uint64_t bytes_written = 0;  // Of blobs that containerd lacked.
  Duration duration{};

  [[nodiscard]] bool fine() const { return failures.empty(); }
  // The first that could not be imported.
  [[nodiscard]] const Error* damaged_archive() const;
  [[nodiscard]] Error why_missing(const Reference& image) const;
};

// Fails only without a runtime, without a containerd, or when stopped; all else is in the report.
// Never touches `bin`. The caller holds the WriterLock.
[[nodiscard]] Result<PreloadReport> preload(const PreloadJob& job, const std::stop_token& stop);

// Tells what each pass did, and those of its problems that the one before did not have.
class ReportTeller {
 public:
  explicit ReportTeller(Reporter reporter) : reporter_(std::move(reporter)) {}

  void tell(const PreloadReport& report);

 private:
  Reporter reporter_;
  PreloadReport previous_;
};

}  // namespace podstage
