#include "base/json.h"
#include "cli/load.h"
#include "cli/one_pass.h"
#include "log/log.h"
#include "service/control.h"

namespace podstage {
namespace {

constexpr Option generation_argument{
    .name = "N", .value_name = "N", .help = "The generation; by default the one before the current"};

std::string_view fate_of(int number, const State& state) {
  if (number > state.latest) return "in progress";
  if (number == state.current) return "current";
  return has_item(state.rolled_back, number) ? "rolled back" : "superseded";
}

Result<ExitStatus> show_history(const Invocation& invocation) {
  const Inputs inputs = TRY(load_inputs_unchecked(invocation));
  TRY(inputs.store.require_readable());
  const State& state = inputs.stored.state;
  std::vector<int> numbers = TRY(inputs.store.numbers(state));
  if (inputs.stored.trial) numbers.push_back(inputs.stored.trial->number);

  Json entries = Json::array();
  std::vector<Strings> rows{{"GENERATION", "TIME", "RELEASE", "STATE", "REASON"}};
  for (const int number : numbers) {
    const Generation generation = TRY(inputs.store.read_generation(number));
    const std::string release = generation.spec.release.version.text();
    const std::string fate{fate_of(number, state)};
    rows.push_back({std::to_string(number), generation.time, release, fate, generation.reason});
    entries.push_back({{"generation", number},
                       {"time", generation.time},
                       {"release", release},
                       {"state", fate},
                       {"reason", generation.reason}});
  }
  const std::string table = numbers.empty() ? "Nothing has been applied on this node.\n" : format_table(rows);
  fmt::print("{}", invocation.has(json_option) ? pretty_json(entries) : table);
  return ExitStatus::fine;
}

Result<ExitStatus> roll_back(const Invocation& invocation) {
  std::optional<int> number;
  if (invocation.has(generation_argument)) {
    number = parse_integer<int>(invocation.value(generation_argument));
    if (!number) {
      logger().error(event::none, {.problem = fmt::format("\"{}\" is not a generation's number",
                                                          invocation.value(generation_argument)),
                                   .remedy = "`podstage history` lists them"});
      return ExitStatus::bad_usage;
    }
  }
  if (const auto outcome = TRY(ask_service(
          invocation.root, {ControlRequest::Kind::rollback, number, invocation.has(quorum_option)}, invocation.stop))) {
    fmt::print("{}\n", outcome->summary);
    return ExitStatus::fine;
  }
  return run_one_pass(invocation, "rollback", [&](Reconciler& reconciler, const PassContext& context) {
    return reconciler.roll_back(number, context);
  });
}

}  // namespace

Commands history_commands() {
  return {{.name = "history",
           .summary = "List the last changes; each is a generation that you can go back to",
           .example = "--json",
           .options = {json_option},
           .run = show_history},
          {.name = "rollback",
           .summary = "Go back to an earlier generation",
           .example = "7",
           .options = {generation_argument, quorum_option},
           .run = roll_back}};
}

}  // namespace podstage
