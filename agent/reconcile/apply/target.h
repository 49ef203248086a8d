#pragma once

#include "reconcile/desired/desired.h"

// Where a pass is to take the node. Finding that out writes nothing.
namespace podstage {

struct Target {
  // What the node was computed from, if it comes from the operator's files.
  struct Source {
    Inputs inputs;
    NodeFacts facts;
  };

  Store store;
  StoredState stored;
  DesiredNode node;
  std::optional<Source> source;
  std::string reason;             // For the history. If it is empty, the changes give it.
  std::optional<HeldInput> held;  // What State::held becomes if the pass succeeds.
};

[[nodiscard]] Result<Target> target_from_files(const InputSources& sources, WallClock::time_point now);
// The newest generation; empty if there is none.
[[nodiscard]] Result<std::optional<Target>> target_from_last(const InputSources& sources, WallClock::time_point now);
// Without a number, the generation before the current one.
[[nodiscard]] Result<Target> target_for_rollback(const InputSources& sources, std::optional<int> number,
                                                 WallClock::time_point now);
// The current generation with the container runtimes that were installed since; empty if there are none.
[[nodiscard]] Result<std::optional<Target>> target_with_new_runtimes(const InputSources& sources,
                                                                     WallClock::time_point now);

}  // namespace podstage
