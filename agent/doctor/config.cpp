#include "doctor/checks.h"
#include "reconcile/preview/findings.h"

namespace podstage {

Result<CheckResult> examine_config(const DoctorContext& context) {
  const Inputs& inputs = context.wanted;
  CheckResult result{.summary = fmt::format("{}, valid for the role {}", counted(inputs.merged.files.size(), "file"),
                                            name_of(inputs.config.role))};
  const auto [diagnostics, obstacle] = all_findings(inputs);
  if (obstacle && count_of(diagnostics, Severity::error) == 0)
    return CheckResult{.findings = {{Verdict::unknown, *obstacle}}};
  for (const auto& [severity, error] : diagnostics) {
    if (severity == Severity::error) result.fault(error);
    if (severity == Severity::warning) result.warn(error);
  }
  if (const auto& held = inputs.stored.state.held) {
    Strings lines = split_lines(held->reason.problem + "\n");
    const std::string problem = "the last change was not applied: " + lines.front();
    result.warn({held->reason.origin, problem, held->reason.remedy}, {lines.begin() + 1, lines.end()});
  }
  return result;
}

}  // namespace podstage
