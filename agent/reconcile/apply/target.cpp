#include "reconcile/apply/target.h"

#include "base/text.h"
#include "reconcile/preview/admission.h"

namespace podstage {
namespace {

Result<Target> stored_target(const InputSources& sources) {
  Target target{.store = Store::last_used(sources.root)};
  target.stored = TRY(target.store.read());
  target.held = target.stored.state.held;
  return target;
}

Result<Target> with_spec(Target target, const InputSources& sources, const NodeSpec& spec, WallClock::time_point now) {
  const NodeFacts facts = TRY(gather_facts(sources, spec, now));
  target.node = desire(spec, facts);
  return target;
}

// A change that was cut short is undone by going to the current generation.
Result<int> generation_before(const StoredState& stored, const std::vector<int>& kept) {
  const int newest = stored.trial ? stored.trial->number : stored.state.current;
  const auto found = std::find_if(kept.rbegin(), kept.rend(), [&](int number) {
    return number < newest && !has_item(stored.state.rolled_back, number);
  });
  if (found == kept.rend())
    return fail("there is no earlier generation to go back to", "`podstage history` lists them");
  return *found;
}

}  // namespace

Result<Target> target_from_files(const InputSources& sources, WallClock::time_point now) {
  Inputs inputs = TRY(gather_valid_inputs(sources));
  NodeFacts facts = TRY(gather_facts(inputs, now));
  Target target{inputs.store, inputs.stored};
  target.node = TRY(desire(inputs, facts));
  target.source = {std::move(inputs), std::move(facts)};
  return target;
}

Result<std::optional<Target>> target_from_last(const InputSources& sources, WallClock::time_point now) {
  const Target target = TRY(stored_target(sources));
  if (target.stored.newest() == nullptr) return std::nullopt;
  return with_spec(target, sources, target.stored.newest()->spec, now);
}

Result<Target> target_for_rollback(const InputSources& sources, std::optional<int> number, WallClock::time_point now) {
  Target target = TRY(stored_target(sources));
  const std::vector<int> kept = TRY(target.store.numbers(target.stored.state));
  if (!number) number = TRY(generation_before(target.stored, kept));
  if (!has_item(kept, *number)) {
    return fail(fmt::format("there is no generation {}", *number), "`podstage history` lists those that are kept");
  }
  const NodeSpec spec = TRY(target.store.read_generation(*number)).spec;
  if (const auto barrier = rollback_barrier(target.stored.newest()->spec, spec)) {
    return fail(fmt::format("a rollback to generation {} would go from {}, which is not safe", *number, *barrier),
                "set the wanted values in the configuration and reload; a downgrade needs podstage-allow-version-skew");
  }
  target.reason = fmt::format("rollback to generation {}", *number);
  target.held.reset();
  // The files still say what the operator has just undone; a restart must not bring that back.
  if (const auto files = target_from_files(sources, now); files && !files->node.spec.gives_same_node(spec)) {
    target.held =
        HeldInput{files->node.spec.fingerprint(),
                  {.problem = "undone by a " + target.reason, .remedy = "change the files, or reload to apply them"}};
  }
  return with_spec(std::move(target), sources, spec, now);
}

Result<std::optional<Target>> target_with_new_runtimes(const InputSources& sources, WallClock::time_point now) {
  Target target = TRY(stored_target(sources));
  if (!target.stored.current || target.stored.trial) return std::nullopt;
  NodeSpec spec = target.stored.current->spec;
  const auto containerd = std::ranges::find(spec.daemons, containerd_unit, &Daemon::unit);
  if (containerd == spec.daemons.end()) return std::nullopt;
  const Strings added = TRY(
      add_container_runtimes(*containerd, find_container_runtimes(sources.root, config_with_secrets(sources, spec))));
  if (added.empty()) return std::nullopt;
  target.reason = "new container runtime: " + join(added, ", ");
  return with_spec(std::move(target), sources, spec, now);
}

}  // namespace podstage
