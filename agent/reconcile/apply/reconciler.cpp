#include "reconcile/apply/reconciler.h"

#include "images/runtime/runtimes.h"
#include "peers/systemd/units.h"
#include "reconcile/apply/cluster_sync.h"
#include "reconcile/preview/admission.h"

namespace podstage {

Reconciler::Reconciler(InputSources request, bool live, Hooks hooks)
    : request_(std::move(request)), live_(live), hooks_(std::move(hooks)), stager_(hooks_.on_image_pass) {
  request_.may_use_network = true;
}

Result<std::string> Reconciler::apply_files(const Occasion& occasion) {
  if (occasion.asker == Asker::person) complaints_.forget();
  const auto inputs = gather_valid_inputs(request_);
  if (!inputs) return complaints_.error(event::config_invalid, inputs.error());
  log::show_debug(inputs->config.settings.debug);
  auto node = desire(*inputs);
  if (!node) return complaints_.error(event::config_invalid, node.error());

  for (const auto& [severity, error] : inputs->diagnostics) {
    severity == Severity::note ? warnings_.note(event::none, error) : warnings_.warn(event::config_warning, error);
  }
  const std::optional<HeldInput>& held = inputs->stored.state.held;
  if (occasion.asker != Asker::person && held && held->fingerprint == node->spec.fingerprint()) {
    const Error error{.origin = held->reason.origin,
                      .problem = "these settings were rolled back, and are not tried again by themselves",
                      .remedy = "`podstage status` says why; change them, or reload to try again"};
    complaints_.warn(event::config_pending, error);
    return fail(error);
  }
  return run(Pass{inputs->store, inputs->stored, std::move(*node), &*inputs}, occasion);
}

Result<std::string> Reconciler::apply_last(const Occasion& occasion) { return run(pass_for_last(), occasion); }

Result<std::string> Reconciler::roll_back(std::optional<int> number, const Occasion& occasion) {
  complaints_.forget();
  return run(pass_for_rollback(number), occasion);
}

Result<Reconciler::Pass> Reconciler::pass_for_last() const {
  Pass pass{.store = Store::last_used(request_.root)};
  pass.stored = TRY(pass.store.read());
  if (pass.stored.newest() == nullptr) return fail("nothing has been applied on this node yet");
  pass.node = TRY(desire(request_.root, pass.stored.newest()->spec));
  pass.held = pass.stored.state.held;
  return pass;
}

Result<Reconciler::Pass> Reconciler::pass_for_rollback(std::optional<int> number) const {
  Pass pass{.store = Store::last_used(request_.root)};
  pass.stored = TRY(pass.store.read());
  const State& state = pass.stored.state;
  const std::vector<int> kept = TRY(pass.store.numbers(state));
  if (!number) {
    // A change that was cut short is undone by going to the current generation.
    const int newest = pass.stored.trial ? pass.stored.trial->number : state.current;
    for (const int candidate : kept) {
      if (candidate < newest && !has_item(state.rolled_back, candidate)) number = candidate;
    }
    if (!number) return fail("there is no earlier generation to go back to", "`podstage history` lists them");
  }
  if (!has_item(kept, *number)) {
    return fail(fmt::format("there is no generation {}", *number), "`podstage history` lists those that are kept");
  }
  const NodeSpec spec = TRY(pass.store.read_generation(*number)).spec;
  if (const auto barrier = rollback_barrier(pass.stored.newest()->spec, spec)) {
    return fail(fmt::format("a rollback to generation {} would go from {}, which is not safe", *number, *barrier),
                "set the wanted values in the configuration and reload; a downgrade needs podstage-allow-version-skew");
  }
  pass.node = TRY(desire(request_.root, spec));
  pass.reason = fmt::format("rollback to generation {}", *number);
  // The files still say what the operator has just undone; a restart must not bring that back.
  const auto in_files = gather_valid_inputs(request_).and_then([](const Inputs& inputs) { return desire(inputs); });
  if (in_files && in_files->spec.fingerprint() != spec.fingerprint()) {
    pass.held =
        HeldInput{in_files->spec.fingerprint(),
                  {.problem = "undone by a " + pass.reason, .remedy = "change the files, or reload to apply them"}};
  }
  return pass;
}

Result<std::string> Reconciler::run(Result<Pass> pass, const Occasion& occasion) {
  if (!pass) return complaints_.error(event::pass_failed, pass.error());
  // A running node's certificates are renewed even if, say, an RKE2 unit has been enabled meanwhile.
  if (occasion.asker != Asker::background || occasion.booting) TRY(admit(*pass));
  auto outcome = change(*pass, occasion);
  if (outcome || occasion.stop.stop_requested()) return outcome;
  const Failure failure = complaints_.error(event::pass_failed, outcome.error());
  if (!is_service() || occasion.booting) return failure;
  // The images to keep up are those of what runs, not of what was refused.
  if (const auto last = pass_for_last()) {
    stage(last->node, last->stored);
    stager_.containerd_is_up();
  }
  return failure;
}

Result<> Reconciler::admit(const Pass& pass) {
  const auto reasons = refusals(request_.root, pass.stored, pass.node);
  if (!reasons) return complaints_.error(event::pass_failed, reasons.error());
  for (const Error& reason : *reasons) complaints_.error(event::node_refused, reason);
  if (!reasons->empty()) return fail(reasons->front());
  return {};
}

void Reconciler::stage(const DesiredNode& node, const StoredState& stored) {
  hooks_.on_node(node);
  PreloadJob job{.root = request_.root,
                 .config = node.config,
                 .registries = node.registries,
                 .needed = needed_images(node.config)};
  if (stored.current) {
    for (const NeededImage& image : needed_images(stored.current->spec.config())) job.keep.push_back(image.reference);
  }
  stager_.begin(std::move(job), live_ ? ImageStager::ContainerdSource::unit : ImageStager::ContainerdSource::as_needed);
}

// Whatever can fail for want of a runtime or an image fails here, before the node is changed. Only a node whose units
// run goes on sooner: its pods start as their images arrive, and a pull may need containerd's new configuration.
Result<> Reconciler::stage_ahead(Pass& pass, const std::stop_token& stop) {
  const std::string runtime = pass.node.config.runtime_id();
  const bool had_runtime = Runtimes(request_.root, pass.node.config.layout()).is_complete(runtime);
  stage(pass.node, pass.stored);
  TRY(stager_.wait_for_runtime(stop));
  if (!had_runtime && pass.inputs != nullptr) TRY(render_daemons(*pass.inputs, pass.node));

  const Generation* before = pass.stored.newest();
  const bool upgrade = before != nullptr && before->spec.config().runtime_id() != runtime;
  if (live_ && !upgrade) return {};
  if (const Daemon* old = live_ ? before->spec.daemon("containerd") : nullptr) TRY(ensure_running(*old, stop));
  stager_.containerd_is_up();
  const PreloadReport report = TRY(stager_.wait_for_pass(stop));
  if (report.missing.empty()) return {};

  // A pod that does not run yet loses nothing by a manifest whose image the kubelet must still pull.
  const auto replaces_an_image = [&](const Reference& image) {
    const auto is_it = [&](const NeededImage& old) { return old.reference == image; };
    const auto old_images = needed_images(before->spec.config());
    return std::ranges::none_of(old_images, is_it);
  };
  for (const Reference& image : report.missing) {
    if (report.damaged_archive() == nullptr && (before == nullptr || !replaces_an_image(image))) continue;
    return fail(report.why_missing(image));
  }
  return {};
}

Result<std::string> Reconciler::change(Pass& pass, const Occasion& occasion) {
  const Stopwatch took;
  const Manner manner{.live = live_,
                      .booting = occasion.booting,
                      .restores_drift = occasion.asker == Asker::start || occasion.asker == Asker::person,
                      .renews_only = occasion.asker == Asker::background && !pass.stored.trial};
  if (manner.renews_only && !manner.booting) {
    hooks_.on_node(pass.node);
  } else {
    TRY(stage_ahead(pass, occasion.stop));
  }
  const DesiredNode& node = pass.node;
  for (const Error& warning : node.warnings) warnings_.warn(event::config_warning, warning);
  for (const Error& warning : node.credentials.warnings) log::warning(event::certificate_expiring, warning);
  if (is_service()) pass.stored.state.service = request_.service;
  if (live_ && !node.credentials.waiting) {
    const Duration patience = is_service() ? Duration::max() : std::chrono::minutes(1);
    cluster_ = std::jthread([this, config = node.config, patience](const std::stop_token& stop) {
      sync_cluster(request_.root, config, patience, warnings_, stop);
    });
  }

  const auto stage_other = [&](const DesiredNode& other) { stage(other, pass.stored); };
  Change change(
      {request_.root, pass.store, manner, stager_, complaints_, stage_other, occasion.stop, took, is_service()},
      pass.stored, node, pass.reason, pass.held);
  std::string outcome = TRY(change.run());
  if (node.credentials.waiting) {
    warnings_.warn(event::waiting, *node.credentials.waiting);
    std::ignore = stager_.wait_for_pass(occasion.stop);  // Its progress would overwrite the status.
    log::status(node.credentials.waiting->problem);
    // The service ends this pass when the credentials arrive.
    while (live_ && is_service() && occasion.booting) TRY(pause_for(std::chrono::hours(24), occasion.stop));
  }
  return outcome;
}

void Reconciler::wait_for_cluster() {
  if (cluster_.joinable()) cluster_.join();
}

bool units_are_running(const Root& root) {
  const auto runs = [](std::string_view unit) {
    return unit_state(unit).value_or(UnitState{}).phase != UnitState::Phase::stopped;
  };
  return root.is_host() && (runs(containerd_unit) || runs(kubelet_unit));
}

}  // namespace podstage
