#pragma once

#include "reconcile/health/health.h"

namespace podstage {

// One thing that a working node needs, and how it stands.
struct Condition {
  enum class Kind { host, daemon, pod, cluster };
  // From the best to the worst. What could not be checked is unknown.
  enum class State { healthy, unknown, unhealthy };

  std::string name;
  Kind kind = Kind::host;
  State state = State::healthy;
  Error finding;      // Unless it is healthy: a whole sentence, and a remedy.
  std::string cause;  // Another condition that is unhealthy, and explains this one.
  Strings last_lines;
  Health health;  // Of a daemon or a pod.

  [[nodiscard]] bool healthy() const { return state == State::healthy; }
  [[nodiscard]] bool unhealthy() const { return state == State::unhealthy; }
  // Unhealthy if the check has failed.
  [[nodiscard]] static Condition of(std::string name, Kind kind, const Result<>& checked) {
    if (checked) return {std::move(name), kind};
    return {std::move(name), kind, State::unhealthy, checked.error()};
  }
  [[nodiscard]] static Condition unknown(const std::string& name, Kind kind, std::string_view reason) {
    return {name, kind, State::unknown, {.problem = fmt::format("the state of {} is unknown: {}", name, reason)}};
  }
};

// Causes come before their effects.
using Conditions = std::vector<Condition>;

[[nodiscard]] inline std::string_view name_of(Condition::State state) {
  return std::array{"healthy", "unknown", "unhealthy"}[static_cast<std::size_t>(state)];
}

}  // namespace podstage
