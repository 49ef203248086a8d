#pragma once

#include "reconcile/preview/observe.h"

namespace podstage {

// What a reload would do. Read-only.
struct Preview {
  DesiredNode node;
  Plan plan;
  std::vector<Error> refusals;
  std::optional<Error> held;  // Why these very settings were rolled back.
};

// Fails if the configuration is not valid.
[[nodiscard]] Result<Preview> preview(const Peers& peers, const Inputs& inputs, RolloutMode mode);

// The operator's files, beside the generation in force.
struct ConfigStatus {
  enum class Kind { applied, pending, rejected, rolled_back, left_to_rke2 };

  Kind kind = Kind::applied;
  std::string summary;         // Of a pending change.
  Strings restarts;            // What it will restart.
  std::optional<Error> error;  // Of the other two.
  std::vector<Error> drift;
};

[[nodiscard]] ConfigStatus config_status_of(const Peers& peers, const InputSources& sources, const Inputs& inputs);
[[nodiscard]] std::string_view name_of(ConfigStatus::Kind kind);
// "pending: kube-scheduler-arg (restarts kube-scheduler)"
[[nodiscard]] std::string describe(const ConfigStatus& status);

}  // namespace podstage
