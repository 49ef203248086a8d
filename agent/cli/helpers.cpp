#include "node/daemons/helpers.h"

#include <malloc.h>

#include "cli/command.h"
#include "link/link.h"
#include "log/log.h"
#include "supervisor/supervisor.h"

namespace podstage {
namespace {

constexpr Option helper_settings_argument{
    .name = "FILE", .value_name = "FILE", .help = "The settings that podstage has written for it", .required = true};

template <const std::string_view& name, auto run>
Result<ExitStatus> run_helper(const Invocation& invocation) {
  ::mallopt(M_ARENA_MAX, 1);  // Its threads mostly sleep, and would each keep memory of their own.
  log_as(fmt::format("podstage-{}", name));
  const NodeConfig config = TRY(read_helper_settings(invocation.root, invocation.value(helper_settings_argument)));
  TRY(run(invocation.root, config, logger(), invocation.stop));
  return ExitStatus::fine;
}

}  // namespace

Commands helper_commands() {
  return {{.name = link_name,
           .summary = "Keep this node's tunnels and relays: the program behind podstage-link",
           .example = "/var/lib/rancher/rke2/podstage/link.json",
           .options = {helper_settings_argument},
           .run = run_helper<link_name, run_link>},
          {.name = supervisor_name,
           .summary = "Serve port 9345: the program behind podstage-supervisor",
           .example = "/var/lib/rancher/rke2/podstage/supervisor.json",
           .options = {helper_settings_argument},
           .run = run_helper<supervisor_name, run_supervisor>}};
}

}  // namespace podstage
