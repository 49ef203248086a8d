#include "reconcile/apply/reconciler.h"

#include "reconcile/apply/change.h"
#include "reconcile/inputs/file_review.h"
#include "reconcile/preview/admission.h"
#include "reconcile/preview/takeover.h"

namespace podstage {

Reconciler::Reconciler(InputSources sources, const Peers& peers, PassListener listener)
    : sources_(std::move(sources)),
      peers_(peers),
      listener_(std::move(listener)),
      stager_(peers.images,
              [this](const Result<PreloadReport>& outcome) { listener_.reached(milestone::ImagePassEnded{outcome}); }) {
  sources_.may_use_network = true;
}

PassOutcome Reconciler::apply_files(const PassContext& context) {
  auto target = target_from_files(sources_, peers_.clock.wall_time());
  if (!target) return failed_pass(PassOutcome::Kind::invalid, target.error());
  for (const auto& [severity, error] : review_files(target->source->inputs)) {
    const bool is_note = severity == Severity::note;
    listener_.pass.notice({is_note ? Notice::Level::info : Notice::Level::warning,
                           is_note ? event::none : event::config_warning,
                           error,
                           {},
                           Notice::Repeat::once});
  }
  const std::optional<HeldInput>& held = target->stored.state.held;
  if (context.trigger != Trigger::request && held && held->is(target->node.spec)) {
    return failed_pass(PassOutcome::Kind::held,
                       {.origin = held->reason.origin,
                        .problem = "these settings were rolled back, and are not tried again by themselves",
                        .remedy = "`podstage status` says why; change them, or reload to try again"});
  }
  return run(std::move(*target), context);
}

PassOutcome Reconciler::apply_last(const PassContext& context) {
  auto target = target_from_last(sources_, peers_.clock.wall_time());
  if (!target) return failed_pass(PassOutcome::Kind::failed, target.error());
  if (!*target)
    return failed_pass(PassOutcome::Kind::nothing_applied, {.problem = "nothing has been applied on this node yet"});
  return run(std::move(**target), context);
}

PassOutcome Reconciler::roll_back(std::optional<int> number, const PassContext& context) {
  auto target = target_for_rollback(sources_, number, peers_.clock.wall_time());
  return target ? run(std::move(*target), context) : failed_pass(PassOutcome::Kind::failed, target.error());
}

PassOutcome Reconciler::add_new_runtimes(const PassContext& context) {
  auto target = target_with_new_runtimes(sources_, peers_.clock.wall_time());
  if (!target) return failed_pass(PassOutcome::Kind::failed, target.error());
  const std::string fingerprint = *target ? (*target)->node.spec.fingerprint() : failed_runtimes_;
  if (fingerprint == failed_runtimes_) return {};
  PassOutcome outcome = run(std::move(**target), context);
  if (outcome.kind == PassOutcome::Kind::rolled_back) failed_runtimes_ = fingerprint;
  return outcome;
}

PassOutcome Reconciler::run(Target target, const PassContext& context) {
  if (const Strings lost = lost_by_takeover(target.node.config);
      !lost.empty() && is_rke2s_node(sources_.root, target.stored, target.node.config)) {
    listener_.pass.notice(
        {Notice::Level::warning,
         event::none,
         {.problem = "if podstage takes this node over from RKE2, these will stop:\n  - " + join(lost, "\n  - ")},
         {},
         Notice::Repeat::once});
  }
  // A running node's certificates are renewed even if, say, an RKE2 unit has been enabled meanwhile.
  if (context.trigger != Trigger::upkeep) {
    auto reasons = refusals(sources_.root, target.stored, target.node);
    if (!reasons) return failed_pass(PassOutcome::Kind::failed, reasons.error());
    if (!reasons->empty()) return {.kind = PassOutcome::Kind::refused, .errors = std::move(*reasons)};
  }
  if (const auto whole = check_etcd_data(sources_.root, target.stored, target.node.config); !whole) {
    return failed_pass(PassOutcome::Kind::refused, whole.error());
  }
  EtcdSteps::Turn turn;
  const PassTools tools{sources_, peers_, listener_, stager_, context, turn};
  PassOutcome outcome = Change(tools, std::move(target)).run();

  // The service goes on keeping images up, and those must be the images of what runs.
  const bool was_asked_for = context.trigger == Trigger::request || context.trigger == Trigger::auto_apply;
  if (outcome.kind == PassOutcome::Kind::failed && was_asked_for && sources_.service) {
    if (const auto last = target_from_last(sources_, peers_.clock.wall_time()).value_or(std::nullopt)) {
      stage_images(tools, last->node, last->stored);
      stager_.containerd_is_up();
    }
  }
  return outcome;
}

}  // namespace podstage
