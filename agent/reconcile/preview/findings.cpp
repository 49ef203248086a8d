#include "reconcile/preview/findings.h"

#include "reconcile/inputs/file_review.h"
#include "reconcile/preview/admission.h"

namespace podstage {
namespace {

// Goes as far towards a plan as this place allows.
Result<> try_rendering(const Inputs& inputs, Diagnostics& found) {
  const Daemons daemons =
      TRY(render_daemons(inputs.config, TRY(gather_daemon_facts(inputs.root, inputs.config)),
                         check_registries(inputs.root, inputs.config.settings.private_registry).registries));
  for (const Error& warning : daemons.warnings) found.push_back({Severity::warning, warning});
  if (!inputs.stored.current || count_of(found, Severity::error) > 0) return {};
  const DesiredNode node = TRY(desire(inputs, TRY(gather_facts(inputs, WallClock::now()))));
  const Strings changed = changed_keys(inputs.stored.current->spec.merged, node.spec.merged);
  if (changed.empty()) return {};
  for (const Error& refusal : TRY(refusals(inputs.root, inputs.stored, node))) {
    // The others are about the host, which no file can correct.
    if (refusal.origin && has_item(inputs.merged.files, refusal.origin->file))
      found.push_back({Severity::error, refusal});
  }
  return {};
}

}  // namespace

Findings all_findings(const Inputs& inputs) {
  Diagnostics found = review_files(inputs);
  std::optional<Error> obstacle;
  if (!path_exists(inputs.root.directory())) {
    found.push_back({Severity::warning, {Origin{inputs.root.directory()}, "there is no such folder", "check --root"}});
  }
  if (const auto rendered = try_rendering(inputs, found); !rendered) {
    const bool is_certain = is_on_node(inputs) && rendered.error().kind == ErrorKind::invalid;
    found.push_back({is_certain ? Severity::error : Severity::note, rendered.error()});
    if (is_on_node(inputs) && !is_certain) obstacle = rendered.error();
  }
  std::ranges::stable_sort(found, {}, [](const Diagnostic& each) {
    const auto& origin = each.error.origin;
    return std::tuple{!origin, origin ? std::string_view(origin->file) : "", origin ? origin->line : 0};
  });
  return {std::move(found), std::move(obstacle)};
}

}  // namespace podstage
