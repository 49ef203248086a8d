#pragma once

#include "reconcile/apply/pass.h"
#include "reconcile/apply/target.h"

namespace podstage {

// The one writer of a node: finds the Target, checks that it may be applied, and makes the Change.
// The caller holds the WriterLock, and runs one pass at a time.
class Reconciler {
 public:
  Reconciler(InputSources sources, const Peers& peers, PassListener listener);

  [[nodiscard]] PassOutcome apply_files(const PassContext& context);
  [[nodiscard]] PassOutcome apply_last(const PassContext& context);
  // Without a number, to the generation before the current one.
  [[nodiscard]] PassOutcome roll_back(std::optional<int> number, const PassContext& context);
  // Adds the container runtimes that were installed since, and nothing that is pending.
  [[nodiscard]] PassOutcome add_new_runtimes(const PassContext& context);

  [[nodiscard]] ImageStager& stager() { return stager_; }

 private:
  [[nodiscard]] PassOutcome run(Target target, const PassContext& context);

  InputSources sources_;
  Peers peers_;
  PassListener listener_;
  std::string failed_runtimes_;  // Their rollback restarts containerd, which must not have them tried again.
  ImageStager stager_;
};

// One of the reconciler's passes, with its arguments.
using Pass = std::function<PassOutcome(Reconciler&, const PassContext&)>;

}  // namespace podstage
