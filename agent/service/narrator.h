#pragma once

#include <array>

#include "base/log_once.h"
#include "reconcile/apply/pass.h"
#include "reconcile/preview/preview.h"

namespace podstage {

// What a look at the operator's files has found.
struct FileCheck {
  std::string headline;  // The node, its release and its generation.
  MergedConfig merged;
  ConfigStatus status;
};

// The one place where the service speaks: journal entries, and the one status line. Belongs to the loop's thread.
class Narrator {
 public:
  // The parts of the status line, in order.
  enum class Part { health, node, join, pass, images };

  explicit Narrator(Reporter output) : output_(std::move(output)) {}

  void tell(const Notice& notice);
  void show(Part part, const Progress& progress);
  void begin_request() { once_.begin_request(); }

  void image_pass_ended(const Result<PreloadReport>& outcome);
  // True if it has found a change that is pending and was not known before.
  [[nodiscard]] bool files_checked(const FileCheck& check);

 private:
  Reporter output_;
  LogOnce once_;
  std::array<std::string, 5> parts_;
  std::string shown_;
  ReportTeller images_{output_};
  std::optional<FileCheck> last_check_;
};

}  // namespace podstage
