#include "reconcile/apply/change.h"

#include "base/crypto.h"
#include "images/runtime/runtimes.h"
#include "reconcile/apply/parking.h"
#include "reconcile/preview/admission.h"

namespace podstage {

Result<std::string> Change::run() {
  const Manner& manner = context_.manner;
  TRY(unpark_api_server(context_.root, node_.config.layout()));
  plan_ = make_plan(node_, TRY(observe(context_.root, node_)), stored_);
  const bool is_generation = !manner.renews_only && plan_.has_pending_change();
  if (is_generation) TRY(begin_trial());

  Rollout rollout(context_.root, node_, plan_, manner, stored_.state.trial.value_or(Strings{}), context_.stager,
                  context_.stop);
  if (const auto fault = TRY(rollout.run())) return settle(*fault);
  TRY(commit(is_generation ? manner.live && !manner.booting : stored_.state.proven));

  const int number = stored_.state.current;
  std::string outcome = fmt::format("generation {} is in place; nothing has changed", number);
  if (is_generation) {
    outcome = fmt::format("generation {} applied in {}: {}", number, context_.took.text(), stored_.current->reason);
    if (context_.logs_outcome) log::info(event::generation_applied, outcome, {.generation = number});
  } else if (!plan_.empty() && !manner.renews_only) {
    outcome = fmt::format("generation {} is in place again: {}", number, plan_.summary());
  }
  if (manner.live && manner.booting && !node_.credentials.waiting) {
    TRY(rollout.await_pods());
    TRY(commit(/*proven=*/true));
  }
  return outcome;
}

// Those whose failure would be this change's doing.
Strings Change::components_to_guard() {
  Strings guarded = stored_.state.trial.value_or(Strings{});
  if (!context_.manner.live || !stored_.current) return guarded;
  const NodeSpec& before = stored_.current->spec;
  const NodeConfig config = before.config();
  cold_ = daemon_health(config, *before.daemon("kubelet"), context_.stop).phase == Health::Phase::absent;
  const auto guard = [&](const std::string& name, const auto& was_healthy) {
    if (!has_item(guarded, name) && (cold_ ? stored_.state.proven : was_healthy())) guarded.push_back(name);
  };

  bool daemon_changes = false;
  for (const Daemon& daemon : node_.spec.daemons) {
    if (plan_.find(daemon.name) == nullptr) continue;
    daemon_changes = true;
    const Daemon* old = before.daemon(daemon.name);
    guard(daemon.name, [&] { return old == nullptr || daemon_health(config, *old, context_.stop).healthy(); });
  }
  const PodView view(context_.root, config, context_.stop);
  for (const StaticPod& pod : node_.pods.pods) {
    const ComponentChange* change = plan_.find(pod.name);
    if (change == nullptr && (cold_ || !daemon_changes)) continue;
    guard(pod.name, [&] { return !config.runs(pod.component) || view.health(pod).healthy(); });
  }
  return guarded;
}

Result<> Change::begin_trial() {
  Generation generation{
      .number = stored_.state.latest + 1, .time = format_time(WallClock::now()), .reason = reason_, .spec = node_.spec};
  if (stored_.trial && stored_.trial->spec.fingerprint() == node_.spec.fingerprint()) {
    generation = *stored_.trial;
  } else if (generation.reason.empty()) {
    generation.reason = stored_.current ? plan_.summary() : "first applied";
  }
  stored_.state.trial = components_to_guard();
  TRY(context_.store.write(generation));
  TRY(context_.store.write(stored_.state));
  stored_.trial = std::move(generation);
  return {};
}

// A manifest that was left alone keeps its record: it is either still as written, or still drifted.
Result<> Change::record_manifests(const DesiredNode& node) {
  std::map<std::string, std::string> digests;
  for (const StaticPod& pod : node.pods.pods) {
    const auto content = TRY(read_if_present(context_.root / pod.manifest.path));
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
  State& state = stored_.state;
  TRY(record_manifests(node_));
  if (stored_.trial) {
    state.current = state.latest = stored_.trial->number;
    stored_.current = std::exchange(stored_.trial, std::nullopt);
    state.trial.reset();
  }
  state.proven = proven;
  state.held = held_;
  TRY(context_.store.write(state));
  TRY(context_.store.prune(state));
  if (context_.manner.live && !proven) return {};  // The old runtime may be needed yet.
  for (const std::string& id : TRY(Runtimes(context_.root, node_.config.layout()).retire())) {
    log::info(event::none, fmt::format("removed the old runtime {}", id));
  }
  return {};
}

Error Change::explain(const Fault& fault) const {
  Error error = with_last_lines(fault.error, fault.last_lines);
  if (fault.component.empty()) return error;
  const ComponentChange* change = plan_.find(fault.component);
  const Causes suspects =
      blame(change != nullptr && !change->causes.empty() ? change->causes : plan_.causes, fault.last_lines);
  error.remedy = "correct the cause, then reload";
  Strings texts;
  for (const Cause& cause : suspects) {
    texts.push_back(cause.text());
    if (!error.origin) error.origin = cause.origin;
    if (cause.kind != Cause::Kind::file) continue;
    error.remedy = fmt::format("podstage keeps no copy of {}: correct it, then reload", cause.name);
  }
  if (!texts.empty()) error.problem += "\n  cause: " + join(texts, "\n     or: ");
  return error;
}

std::optional<std::string> Change::reason_to_keep(const Fault& fault) const {
  if (!stored_.trial || !stored_.current || !plan_.new_spec) return "no earlier generation would make a difference";
  const auto pod =
      std::ranges::find_if(node_.pods.pods, [&](const StaticPod& one) { return one.name == fault.component; });
  const bool is_pod = pod != node_.pods.pods.end();
  if (const auto barrier = rollback_barrier(node_.spec, stored_.current->spec, is_pod)) {
    return fmt::format("going back from {} is not safe", *barrier);
  }
  if (fault.component.empty()) return std::nullopt;
  if (!has_item(*stored_.state.trial, fault.component)) return "it was not healthy before this change either";
  if (cold_ && !fault.exited) return "it may be waiting for other nodes";
  // An API server that was told a wrong etcd address fails too, but then etcd itself is fine.
  if (is_pod && !PodView(context_.root, node_.config, context_.stop).dependency_serves(node_.pods, *pod)) {
    return fmt::format("{}, which it needs, does not serve", dependency_of(node_.pods, *pod)->name);
  }
  return std::nullopt;
}

MaybeFault Change::restore() {
  const DesiredNode back = TRY(desire(context_.root, stored_.current->spec));
  // Of the manifests that differ from their records, only those that did so before are drift.
  StoredState before{.owned = true, .current = stored_.current};
  for (const ComponentChange& change : plan_.components) {
    if (change.drifted) before.state.manifests[change.name] = stored_.state.manifests[change.name];
  }
  const Plan plan = make_plan(back, TRY(observe(context_.root, back)), before);
  context_.stage(back);
  auto fault = TRY(Rollout(context_.root, back, plan, context_.manner, {}, context_.stager, context_.stop).run());
  TRY(record_manifests(back));
  return fault;
}

Failure Change::settle(const Fault& fault) {
  Error error = explain(fault);
  State& state = stored_.state;
  const log::Fields fields{.component = fault.component, .generation = stored_.newest()->number};
  if (const auto reason = reason_to_keep(fault)) {
    error.problem += fmt::format("\n  generation {} is not rolled back: {}", *fields.generation, *reason);
    if (const auto committed = commit(/*proven=*/false); !committed) log::error(event::pass_failed, committed.error());
    return context_.complaints.error(event::pod_unhealthy, error, fields);
  }

  log::status(fmt::format("rolling back to generation {}", state.current));
  const auto restored = restore();
  if (!restored) {  // The trial stays open, so the next pass comes this way again.
    error.problem += "\n  the rollback did not finish: " + restored.error().problem;
    return context_.complaints.error(event::pod_unhealthy, error, fields);
  }
  error.problem += fmt::format("\n  rolled back to generation {}", state.current);
  if (*restored) error.problem += ", but " + (*restored)->error.problem;
  state.latest = stored_.trial->number;
  state.rolled_back.push_back(state.latest);
  if (state.rolled_back.size() > Store::kept_generations) state.rolled_back.erase(state.rolled_back.begin());
  state.trial.reset();
  state.held = HeldInput{node_.spec.fingerprint(), error};
  const auto recorded = context_.store.write(state).and_then([&] { return context_.store.prune(state); });
  if (!recorded) log::error(event::pass_failed, recorded.error());
  return context_.complaints.error(event::rolled_back, error, fields);
}

}  // namespace podstage
