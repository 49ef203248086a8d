#include "reconcile/preview/preview.h"

#include "base/text.h"
#include "reconcile/preview/admission.h"

namespace podstage {
namespace {

Result<Plan> plan_for(const Inputs& inputs, const DesiredNode& node) {
  return make_plan(node, TRY(observe(inputs.root, node)), inputs.stored);
}

// With broken files, drift is judged by the generation in force.
std::vector<Error> drift_from_current(const Inputs& inputs) {
  if (!inputs.stored.current) return {};
  const auto node = desire(inputs.root, inputs.stored.current->spec);
  const auto plan = node.and_then([&](const DesiredNode& current) { return plan_for(inputs, current); });
  return plan ? drift_of(*plan, node->config) : std::vector<Error>{};
}

}  // namespace

Result<Preview> preview(const Inputs& inputs) {
  TRY(require_no_errors(inputs.diagnostics));
  Preview preview;
  preview.node = TRY(desire(inputs));
  preview.plan = TRY(plan_for(inputs, preview.node));
  if (preview.plan.has_pending_change()) preview.refusals = TRY(refusals(inputs.root, inputs.stored, preview.node));
  const std::optional<HeldInput>& held = inputs.stored.state.held;
  if (held && held->fingerprint == preview.node.spec.fingerprint()) preview.held = held->reason;
  return preview;
}

ConfigStatus config_status_of(const Inputs& inputs) {
  const auto seen = preview(inputs);
  if (!seen) return {.kind = ConfigStatus::Kind::rejected, .error = seen.error(), .drift = drift_from_current(inputs)};
  ConfigStatus standing{.drift = drift_of(seen->plan, seen->node.config)};
  if (!seen->plan.has_pending_change()) return standing;
  standing.kind = ConfigStatus::Kind::pending;
  standing.summary = inputs.stored.current ? seen->plan.summary() : "nothing is applied yet";
  standing.restarts = seen->plan.restarts();
  if (seen->held) {
    standing.kind = ConfigStatus::Kind::rolled_back;
    standing.error = seen->held;
  } else if (!seen->refusals.empty()) {
    standing.kind = ConfigStatus::Kind::rejected;
    standing.error = seen->refusals.front();
  }
  return standing;
}

std::string_view name_of(ConfigStatus::Kind kind) {
  constexpr std::array names{"applied", "pending", "rejected", "rolled back"};
  return names[static_cast<std::size_t>(kind)];
}

std::string describe(const ConfigStatus& standing) {
  const std::string_view kind = name_of(standing.kind);
  if (standing.error) return fmt::format("{}: {}", kind, describe(*standing.error));
  if (standing.kind == ConfigStatus::Kind::applied) return std::string(kind);
  const std::string restarts = standing.restarts.empty() ? "nothing" : join(standing.restarts, ", ");
  return fmt::format("{}: {} (restarts {})", kind, standing.summary, restarts);
}

}  // namespace podstage
