#pragma once

#include "reconcile/plan/changes.h"
#include "reconcile/plan/steps.h"

namespace podstage {

enum class RolloutMode {
  files_only,  // No unit runs, so nothing is started or waited for.
  boot,        // The node is not up yet: each pod waits, with no limit, for what it needs.
  live,        // The node is up: one component at a time is changed and checked.
};

// Which of the differences a pass removes.
enum class Scope {
  everything,
  settings,    // A manifest that someone has edited or removed stays so.
  background,  // Also, a pod is replaced only for new certificates.
};

struct Rollout {
  RolloutMode mode = RolloutMode::files_only;
  Scope scope = Scope::everything;
  bool api_server_down = false;  // This node's own. It matters only if a pod is replaced.
};

struct Plan {
  Changes changes;
  bool makes_generation = false;
  Steps prepare;  // Whatever can fail for want of a runtime or an image fails here, before the node is changed.
  Steps change;   // If one of these fails, the generation is rolled back.
  Steps settle;   // Once the generation is in force.

  // In the order in which they run.
  [[nodiscard]] Steps steps() const;
};

// Does no I/O.
[[nodiscard]] Plan make_plan(const DesiredNode& node, const Observed& observed, const StoredState& stored,
                             const Rollout& rollout);

}  // namespace podstage
