#pragma once

#include <functional>
#include <map>

#include "base/report.h"
#include "reconcile/health/node_health.h"

namespace podstage {

// Turns one look after another into journal entries: a warning when a component fails, and an entry when it is back.
// Does no I/O.
class HealthTeller {
 public:
  using LastLines = std::function<Strings(const Condition&)>;

  // `last_lines` is asked about a program that has died and was started again between two looks.
  [[nodiscard]] Notices take(const NodeHealth& health, SteadyClock::time_point now, const LastLines& last_lines);
  // After a pass, whose restarts are no deaths.
  void forget_instances();
  // Whether the next look should come soon.
  [[nodiscard]] bool is_in_doubt() const;

 private:
  struct Record {
    // A program that fails again and again is healthy for moments, so it takes two looks to be back.
    enum class Phase { unproven, fine, doubted, down, recovering };
    Phase phase = Phase::unproven;
    SteadyClock::time_point since;
    std::optional<Condition> last;  // When it was last healthy.
  };

  static std::optional<Notice> take_healthy(Record& record, const Condition& condition, SteadyClock::time_point now,
                                            const LastLines& last_lines);
  static std::optional<Notice> take_unhealthy(Record& record, const Condition& condition, SteadyClock::time_point now);

  std::map<std::string, Record> records_;
};

}  // namespace podstage
