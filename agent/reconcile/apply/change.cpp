#include "reconcile/apply/change.h"

#include "base/crypto.h"
#include "images/runtime/runtimes.h"
#include "node/etcd/data.h"
#include "node/etcd/roster.h"
#include "reconcile/apply/executor.h"
#include "reconcile/preview/observe.h"

namespace podstage {
namespace {

Result<> without_component(const StepResult& result) { return result ? Result<>{} : fail(result.error().error); }

bool moves_member(const Root& root, const NodeConfig& config) {
  const auto roster = config.runs(Component::etcd) ? read_roster(root, config.layout()) : std::nullopt;
  return roster && roster->own() != nullptr && !roster->others().empty() && has_moved(config, *roster->own());
}

void choose(const PassTools& tools, const DesiredNode& node) {
  tools.listener.reached(milestone::NodeChosen{std::make_shared<const DesiredNode>(node)});
}

Scope scope_of(Trigger trigger, const StoredState& stored) {
  if (trigger == Trigger::start || trigger == Trigger::request) return Scope::everything;
  // A change that was cut short is finished by whichever pass finds it.
  return trigger == Trigger::auto_apply || stored.trial ? Scope::settings : Scope::background;
}

}  // namespace

Change::Change(const PassTools& tools, Target target)
    : tools_(tools), target_(std::move(target)), scope_(scope_of(tools.context.trigger, stored_)) {}

void stage_images(const PassTools& tools, const DesiredNode& node, const StoredState& stored) {
  choose(tools, node);
  PreloadJob job{.root = tools.root(),
                 .config = node.config,
                 .registries = node.registries,
                 .needed = needed_images(node.config),
                 .keep = stored.images_in_use(),
                 .node_boots = tools.context.mode == RolloutMode::boot,
                 .reporter = tools.listener.images};
  tools.stager.begin(std::move(job), tools.context.mode == RolloutMode::files_only ? ContainerdSource::as_needed
                                                                                   : ContainerdSource::unit);
}

PassOutcome Change::run() {
  // The images of a node that is up have been staged by an earlier pass.
  tools_.context.trigger == Trigger::upkeep ? choose(tools_, node_) : stage_images(tools_, node_, stored_);
  const auto outcome = run_plan();
  tools_.stager.containerd_is_up();  // If no step has said so, none will restart it either.
  return outcome ? *outcome : failed_pass(PassOutcome::Kind::failed, outcome.error());
}

Result<PassOutcome> Change::run_plan() {
  const RolloutMode mode = tools_.context.mode;
  if (node_.config.runs(Component::etcd)) TRY(remember_etcd_data(tools_.root(), node_.config.layout()));
  TRY(prepare());
  for (const Error& warning : node_.warnings) {
    tools_.reporter().notice({Notice::Level::warning, event::config_warning, warning, {}, Notice::Repeat::once});
  }
  for (const Error& warning : node_.credentials.warnings)
    tools_.reporter().warning(event::certificate_expiring, warning);
  if (tools_.sources.service) stored_.state.service = tools_.sources.service;
  // A booting node's pods may wait for objects in the cluster, so those cannot wait for the commit.
  const bool can_go_back = stored_.current && stored_.current->spec.merged.role == node_.config.role;
  if (moves_member(tools_.root(), node_.config)) {
    announce(node_.spec);  // Nor can a new address: etcd works there only once the other members have it.
  } else if (mode == RolloutMode::boot) {
    announce(can_go_back ? stored_.current->spec : node_.spec);
  }
  if (plan_.makes_generation) TRY(begin_trial());

  tools_.listener.reached(milestone::ChangeBegins{});
  std::vector<JudgedFault> faults;
  Executor executor(tools_, node_, baseline_.guarded);
  const StepResult changed = executor.run(plan_.change, [&](const Fault& fault) {
    faults.push_back({fault, judge(tools_, node_, stored_, baseline_, fault)});
    return faults.back().verdict.kind == Verdict::Kind::go_on;
  });
  if (!changed) {
    if (tools_.context.stop.stop_requested()) return interrupted();
    return faults.back().verdict.kind == Verdict::Kind::roll_back ? roll_back(faults.back().fault)
                                                                  : keep(faults.back());
  }

  TRY(commit(faults.empty() && (plan_.makes_generation ? mode == RolloutMode::live : stored_.state.proven)));
  choose(tools_, node_);  // Some files to watch exist only now.
  if (tools_.context.trigger != Trigger::upkeep || plan_.makes_generation) announce(node_.spec);
  if (!faults.empty()) return keep(faults.front());
  PassOutcome outcome{.summary = summary(),
                      .fields = {.generation = stored_.state.current},
                      .changed = plan_.makes_generation || !plan_.changes.empty()};
  if (plan_.makes_generation)
    tools_.listener.reached(milestone::GenerationApplied{stored_.state.current, outcome.summary});
  if (const auto& waiting = node_.credentials.waiting) {
    // A join tells by itself what it waits for.
    if (!node_.config.can_join() && !node_.config.is_server())
      tools_.reporter().notice({Notice::Level::warning, event::waiting, *waiting, {}, Notice::Repeat::once});
    outcome.errors = {*waiting};
    if (mode == RolloutMode::boot) outcome.kind = PassOutcome::Kind::needs_credentials;
  } else if (mode == RolloutMode::boot) {
    TRY(without_component(executor.run(plan_.settle)));
    TRY(commit(/*proven=*/true));
  }
  return outcome;
}

Result<Plan> Change::plan(const DesiredNode& node, const StoredState& stored) const {
  return plan_for(tools_.peers, tools_.root(), node, stored, tools_.context.mode, scope_, tools_.context.stop);
}

Result<> Change::prepare() {
  plan_ = TRY(plan(node_, stored_));
  TRY(without_component(Executor(tools_, node_).run(plan_.prepare)));
  // containerd's configuration depends on its binary. The stager may have brought that even before the plan was made.
  auto& source = target_.source;
  if (source && source->facts.daemons.containerd && source->facts.daemons.containerd->is_assumed) {
    source->facts.daemons = TRY(gather_daemon_facts(tools_.root(), node_.config));
    target_.node = TRY(desire(source->inputs, source->facts));
  } else if (plan_.prepare.empty()) {
    return {};
  }
  plan_ = TRY(plan(node_, stored_));
  return {};
}

Result<> Change::begin_trial() {
  Generation generation{.number = stored_.state.latest + 1,
                        .time = format_time(tools_.peers.clock.wall_time()),
                        .reason = target_.reason,
                        .spec = node_.spec};
  if (stored_.trial && stored_.trial->spec.gives_same_node(node_.spec)) {
    generation.time = stored_.trial->time;
    generation.reason = stored_.trial->reason;
  } else if (generation.reason.empty()) {
    generation.reason = stored_.current ? plan_.changes.summary() : "first applied";
  }
  baseline_ = TRY(take_baseline(tools_, node_, plan_.changes, stored_));
  stored_.state.trial = baseline_.guarded;
  TRY(target_.store.write(generation));
  TRY(target_.store.save_files(generation.spec));
  TRY(target_.store.write(stored_.state));
  stored_.trial = std::move(generation);
  return {};
}

// A manifest that was left alone keeps its record: it is either still as written, or still drifted.
Result<> Change::record_manifests(const DesiredNode& node) {
  std::map<std::string, std::string> digests;
  for (const StaticPod& pod : node.pods.pods) {
    const auto content = TRY(read_if_present(tools_.root() / pod.manifest.path));
    if (content == pod.manifest.content) {
      digests[pod.name] = sha256_hex(*content);
    } else if (stored_.state.manifests.contains(pod.name)) {
      digests[pod.name] = stored_.state.manifests[pod.name];
    }
  }
  stored_.state.manifests = std::move(digests);
  return {};
}

Result<> Change::commit(bool proven) {
  const Store& store = target_.store;
  State& state = stored_.state;
  TRY(record_manifests(node_));
  if (stored_.trial) {
    state.current = state.latest = stored_.trial->number;
    stored_.current = std::exchange(stored_.trial, std::nullopt);
    state.trial.reset();
  } else if (!stored_.current->spec.mounted_files && !plan_.changes.has_pending_change()) {
    stored_.current->spec.mounted_files = node_.spec.mounted_files;  // An earlier release wrote this generation.
    TRY(store.write(*stored_.current));
  }
  TRY(store.save_files(stored_.current->spec));
  if (node_.config.runs(Component::etcd)) TRY(remember_etcd_data(tools_.root(), node_.config.layout()));
  state.proven = proven;
  state.held = target_.held;
  TRY(store.write(state));
  TRY(store.prune(state));
  if (tools_.context.mode != RolloutMode::files_only && !proven) return {};  // The old runtime may be needed yet.
  for (const std::string& id : TRY(Runtimes(tools_.root(), node_.config.layout()).retire())) {
    tools_.reporter().info(event::none, fmt::format("removed the old runtime {}", id));
  }
  return {};
}

void Change::announce(const NodeSpec& spec) {
  if (tools_.context.mode == RolloutMode::files_only || node_.credentials.waiting) return;
  if (std::exchange(announced_, spec.settings_fingerprint()) == spec.settings_fingerprint()) return;
  tools_.listener.reached(
      milestone::InForce{&spec == &node_.spec ? node_.config : config_with_secrets(tools_.sources, spec)});
}

std::string Change::summary() const {
  const int number = stored_.state.current;
  if (plan_.makes_generation)
    return fmt::format("generation {} applied in {}: {}", number, took_.text(), stored_.current->reason);
  if (plan_.changes.empty() || (scope_ == Scope::background && plan_.changes.restarts().empty()))
    return fmt::format("generation {} is in place; nothing has changed", number);
  return fmt::format("renewed or restored {}; the settings are still those of generation {}", plan_.changes.summary(),
                     number);
}

PassOutcome Change::keep(const JudgedFault& judged) const {
  const Fault& fault = judged.fault;
  if (fault.source == Fault::Source::other) return failed_pass(PassOutcome::Kind::failed, fault.error);
  const int number = stored_.newest()->number;
  Error error = explain(tools_, node_, fault, plan_.changes);
  error.problem += fmt::format("\n  generation {} is not rolled back: {}", number, judged.verdict.why_not_rolled_back);
  return failed_pass(PassOutcome::Kind::unhealthy, error, {.component = fault.component, .generation = number});
}

// Runs the plan that leads back. It goes on past a component that does not come up, and returns the first such fault.
Result<std::optional<Fault>> Change::restore() {
  const NodeSpec& spec = stored_.current->spec;
  const NodeFacts facts = TRY(gather_facts(tools_.sources, spec, tools_.peers.clock.wall_time()));
  const DesiredNode back = desire(spec, facts);
  // Of the manifests that differ from their records, only those that did so before are drift.
  StoredState before{.owned = true, .current = stored_.current};
  for (const ComponentChange& change : plan_.changes.components) {
    if (change.drifted) before.state.manifests[change.name] = stored_.state.manifests[change.name];
  }
  const Plan way_back = TRY(plan(back, before));
  stage_images(tools_, back, stored_);
  std::optional<Fault> first;
  TRY(without_component(Executor(tools_, back).run(way_back.change, [&](const Fault& fault) {
    if (!first) first = fault;
    return fault.source != Fault::Source::other;
  })));
  TRY(record_manifests(back));
  return first;
}

PassOutcome Change::roll_back(const Fault& fault) {
  Error error = explain(tools_, node_, fault, plan_.changes);
  State& state = stored_.state;
  const JournalFields fields{.component = fault.component, .generation = stored_.trial->number};
  tools_.listener.reached(milestone::RollbackBegins{state.current});
  const auto restored = restore();
  if (tools_.context.stop.stop_requested()) return failed_pass(PassOutcome::Kind::interrupted, interrupted().value());
  if (!restored) {  // The trial stays open, so the next pass comes this way again.
    error.problem += "\n  the rollback did not finish: " + restored.error().problem;
    return failed_pass(PassOutcome::Kind::unhealthy, error, fields);
  }
  error.problem += fmt::format("\n  rolled back to generation {}", state.current);
  if (*restored) error.problem += ", but " + (*restored)->error.problem;
  state.latest = stored_.trial->number;
  state.rolled_back.push_back(state.latest);
  if (state.rolled_back.size() > Store::kept_generations) state.rolled_back.erase(state.rolled_back.begin());
  state.trial.reset();
  // A full disk is not the settings' fault, and background work has not read the operator's files.
  if (fault.source != Fault::Source::other && scope_ != Scope::background)
    state.held = HeldInput{node_.spec.fingerprint(), error};
  PassOutcome outcome = failed_pass(PassOutcome::Kind::rolled_back, error, fields);
  const auto recorded = target_.store.write(state).and_then([&] { return target_.store.prune(state); });
  if (!recorded) tools_.reporter().error(event::pass_failed, recorded.error());
  return outcome;
}

}  // namespace podstage
