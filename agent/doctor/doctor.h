#pragma once

#include <nlohmann/json_fwd.hpp>

#include "base/clock.h"
#include "reconcile/inputs/inputs.h"

// What is wrong with a node, and how to fix it. Read-only, and the same on a stock RKE2 node.
namespace podstage {

// From the best to the worst. A check is skipped if it does not apply, and unknown if it applies but could not run.
// The last two make the command fail.
enum class Verdict { ok, skipped, warning, unknown, problem };

struct Finding {
  Verdict verdict = Verdict::problem;
  Error error;
  Strings evidence;  // Such as a container's last lines.
};

// The outcome of one check.
struct CheckResult {
  std::string summary;  // What was found to be right, or why the check was skipped.
  bool skipped = false;
  Strings facts;
  std::vector<Finding> findings;
  std::string name;

  void warn(Error error, Strings evidence = {});
  void fault(Error error, Strings evidence = {});
  [[nodiscard]] Verdict verdict() const;
};

// Runs all checks side by side. Returns within `limit` even if one is stuck, say on a dead mount, and leaves its
// thread.
[[nodiscard]] std::vector<CheckResult> examine(const InputSources& request, Duration limit,
                                               const std::stop_token& stop);

[[nodiscard]] Verdict worst_of(const std::vector<CheckResult>& results);
[[nodiscard]] std::string results_text(const std::vector<CheckResult>& results, bool coloured);
[[nodiscard]] nlohmann::json results_json(const std::vector<CheckResult>& results);

}  // namespace podstage
