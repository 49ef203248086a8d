#include "doctor/doctor.h"

#include <unistd.h>

#include "base/json.h"
#include "cli/load.h"
#include "log/log.h"

namespace podstage {
namespace {

constexpr Option timeout_option{.name = "--timeout",
                                .value_name = "SECONDS",
                                .help = "After this time, an unfinished check is reported as unknown (default: 30)"};

Result<ExitStatus> run_doctor(const Invocation& invocation) {
  const int seconds =
      invocation.has(timeout_option) ? parse_integer<int>(invocation.value(timeout_option)).value_or(0) : 30;
  if (seconds < 1) {
    logger().error(event::none, {.problem = "--timeout needs a whole number of seconds, from 1"});
    return ExitStatus::bad_usage;
  }
  const auto results = examine(request_of(invocation), std::chrono::seconds(seconds), invocation.stop);
  fmt::print("{}",
             invocation.has(json_option) ? pretty_json(results_json(results)) : results_text(results, wants_colour()));
  const bool fine =
      std::fflush(stdout) == 0 && worst_of(results) < Verdict::unknown && !invocation.stop.stop_requested();
  // An overdue check may still run, so static objects must not be destroyed.
  std::quick_exit(static_cast<int>(fine ? ExitStatus::fine : ExitStatus::failed));
}

}  // namespace

Commands doctor_commands() {
  return {{.name = "doctor",
           .summary = "Say what is wrong with the node, and how to fix it",
           .example = "--timeout 60",
           .options = {json_option, timeout_option},
           .run = run_doctor}};
}

}  // namespace podstage
