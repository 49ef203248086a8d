#include "reconcile/preview/preview.h"

#include "base/text.h"
#include "node/preflight/rke2.h"
#include "reconcile/preview/admission.h"
#include "reconcile/preview/takeover.h"

namespace podstage {
namespace {

// With broken files, drift is judged by the generation in force.
std::vector<Error> drift_from_current(const Peers& peers, const InputSources& sources, const StoredState& stored) {
  if (!stored.current) return {};
  const auto facts = gather_facts(sources, stored.current->spec, peers.clock.wall_time());
  if (!facts) return {};
  const DesiredNode node = desire(stored.current->spec, *facts);
  const auto observed = observe(peers, sources.root, node);
  return observed ? drift_of(compare(node, *observed, stored), node.config) : std::vector<Error>{};
}

}  // namespace

Result<Preview> preview(const Peers& peers, const Inputs& inputs, RolloutMode mode) {
  TRY(require_no_errors(inputs.diagnostics));
  const NodeFacts facts = TRY(gather_facts(inputs, peers.clock.wall_time()));
  Preview preview;
  preview.node = TRY(desire(inputs, facts));
  preview.plan = TRY(plan_for(peers, inputs.root, preview.node, inputs.stored, mode, Scope::everything, {}));
  if (preview.plan.makes_generation) {
    preview.refusals = TRY(refusals(inputs.root, inputs.stored, preview.node));
  } else if (const auto whole = check_etcd_data(inputs.root, inputs.stored, preview.node.config); !whole) {
    preview.refusals = {whole.error()};
  }
  const std::optional<HeldInput>& held = inputs.stored.state.held;
  if (held && held->is(preview.node.spec)) preview.held = held->reason;
  return preview;
}

ConfigStatus config_status_of(const Peers& peers, const InputSources& sources, const Inputs& inputs) {
  const auto units = find_rke2_units(inputs.root);
  const bool is_kept = is_rke2s_node(inputs.root, inputs.stored, inputs.config) && !inputs.config.settings.take_over;
  // Under the service, these are reasons why it cannot start.
  if (!sources.service && (is_kept || (units && units->supervisor_active()))) {
    return {.kind = ConfigStatus::Kind::left_to_rke2, .summary = "RKE2 runs this node, and applies its settings"};
  }
  const auto seen = preview(peers, inputs, RolloutMode::files_only);  // The steps do not matter here.
  if (!seen)
    return {.kind = ConfigStatus::Kind::rejected,
            .error = seen.error(),
            .drift = drift_from_current(peers, sources, inputs.stored)};
  ConfigStatus status{.drift = drift_of(seen->plan.changes, seen->node.config)};
  if (!seen->plan.changes.has_pending_change()) return status;
  status.kind = ConfigStatus::Kind::pending;
  status.summary = inputs.stored.current ? seen->plan.changes.summary()
                                         : "nothing is applied yet; start the service, or run `podstage apply`";
  status.restarts = seen->plan.changes.restarts();
  if (seen->held) {
    status.kind = ConfigStatus::Kind::rolled_back;
    status.error = seen->held;
  } else if (!seen->refusals.empty()) {
    status.kind = ConfigStatus::Kind::rejected;
    status.error = seen->refusals.front();
  }
  return status;
}

std::string_view name_of(ConfigStatus::Kind kind) {
  constexpr std::array names{"applied", "pending", "rejected", "rolled back", "left to RKE2"};
  return names[static_cast<std::size_t>(kind)];
}

std::string describe(const ConfigStatus& status) {
  const std::string_view kind = name_of(status.kind);
  if (status.error) return fmt::format("{}: {}", kind, describe(*status.error));
  if (status.kind == ConfigStatus::Kind::applied) return std::string(kind);
  if (status.restarts.empty()) return fmt::format("{}: {}", kind, status.summary);
  return fmt::format("{}: {} (restarts {})", kind, status.summary, join(status.restarts, ", "));
}

}  // namespace podstage
