#pragma once

#include "reconcile/apply/fault.h"
#include "reconcile/apply/pass.h"

// Whether a fault is a change's doing, and what follows from that.
namespace podstage {

// How the node was just before a change.
struct Baseline {
  Strings guarded;    // The components that were fine, so that their failure would be the change's doing.
  bool cold = false;  // Nothing ran, so "fine" only means that the last generation was once seen healthy.
};

// Asks the components that the plan may disturb.
[[nodiscard]] Result<Baseline> take_baseline(const PassTools& tools, const DesiredNode& node, const Changes& changes,
                                             const StoredState& stored);

struct Verdict {
  enum class Kind {
    roll_back,
    go_on,  // With the other steps. The generation comes into force, though not as a healthy one.
    stop,   // The generation stays in progress, and the next pass goes on with it.
  };

  Kind kind = Kind::roll_back;
  std::string why_not_rolled_back;
};

// Read-only.
[[nodiscard]] Verdict judge(const PassTools& tools, const DesiredNode& node, const StoredState& stored,
                            const Baseline& baseline, const Fault& fault);

// The fault with its last lines, and with what is to blame: the machine, or else a setting or a file.
[[nodiscard]] Error explain(const PassTools& tools, const DesiredNode& node, const Fault& fault,
                            const Changes& changes);

}  // namespace podstage
