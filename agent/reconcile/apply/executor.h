#pragma once

#include "reconcile/apply/monitor.h"

namespace podstage {

// Runs steps, and decides nothing: the plan has said what to do, and the caller says what a fault means.
class Executor {
 public:
  using MayGoOn = std::function<bool(const Fault&)>;

  // `guarded` names the components for which a step that is When::if_guarded applies.
  Executor(const PassTools& tools, const DesiredNode& node, Strings guarded = {})
      : tools_(tools), node_(node), guarded_(std::move(guarded)), monitor_(tools, node) {}

  // In order, up to the first fault that `may_go_on` does not accept. What a step did only for the sake of later ones
  // is then undone. All else is undone by running the plan that leads back to the generation before.
  [[nodiscard]] StepResult run(const Steps& steps, const MayGoOn& may_go_on = {});

 private:
  struct Actions;

  const PassTools& tools_;
  const DesiredNode& node_;
  Strings guarded_;
  Monitor monitor_;
};

}  // namespace podstage
