#pragma once

#include <array>
#include <bitset>

#include "base/clock.h"

namespace podstage {

// Five cron fields in local time, a name such as @daily, or @every with a duration.
class Schedule {
 public:
  [[nodiscard]] static Result<Schedule> parse(std::string_view text);

  [[nodiscard]] WallClock::time_point next_after(WallClock::time_point time) const;

 private:
  [[nodiscard]] bool runs_on(const std::tm& day) const;

  Duration interval_{};  // For @every.
  std::array<std::bitset<60>, 5> fields_;
  bool needs_both_days_ = true;  // As in cron: if both the day of the month and the weekday are given, either will do.
  bool in_utc_ = false;
};

}  // namespace podstage
