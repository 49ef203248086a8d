#pragma once

#include "reconcile/apply/target.h"
#include "reconcile/apply/verdict.h"

namespace podstage {

// Has the stager drop what it is doing, and fetch this node's runtime and images.
void stage_images(const PassTools& tools, const DesiredNode& node, const StoredState& stored);

// Runs one plan and keeps its records. A generation is recorded before the first write, and then becomes the current
// one or is rolled back. Wherever the process dies, the stored state says how to go on.
class Change {
 public:
  Change(const PassTools& tools, Target target);

  [[nodiscard]] PassOutcome run();

 private:
  struct JudgedFault {
    Fault fault;
    Verdict verdict;
  };

  [[nodiscard]] Result<PassOutcome> run_plan();
  [[nodiscard]] Result<Plan> plan(const DesiredNode& node, const StoredState& stored) const;
  [[nodiscard]] Result<> prepare();
  [[nodiscard]] Result<> begin_trial();
  [[nodiscard]] Result<> record_manifests(const DesiredNode& node);
  [[nodiscard]] Result<> commit(bool proven);
  void announce(const NodeSpec& spec);
  [[nodiscard]] std::string summary() const;
  [[nodiscard]] PassOutcome keep(const JudgedFault& judged) const;
  [[nodiscard]] PassOutcome roll_back(const Fault& fault);
  [[nodiscard]] Result<std::optional<Fault>> restore();

  const PassTools& tools_;
  Target target_;
  StoredState& stored_ = target_.stored;
  const DesiredNode& node_ = target_.node;
  Scope scope_;
  Stopwatch took_;
  Plan plan_;
  Baseline baseline_;
  std::string announced_;  // The fingerprint of what this pass has said to be in force.
};

}  // namespace podstage
