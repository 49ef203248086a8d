#include "base/json.h"
#include "cli/command.h"
#include "service/control.h"

namespace podstage {
namespace {

Result<ExitStatus> reload(const Invocation& invocation) {
  if (!invocation.keys.empty() || invocation.config) {
    return fail("reload applies the service's own files, so it takes no settings",
                "put them in a drop-in, for example `podstage-release: v1.34.3+rke2r1`, then reload");
  }
  const auto answer = ask_service(invocation.root, {.ignores_quorum = invocation.has(quorum_option)}, invocation.stop);
  // As ExecReload=, this shares its journal with the service, which has told the outcome already.
  const bool in_unit = std::getenv("MAINPID") != nullptr;
  if (in_unit && (!answer || *answer)) return answer ? ExitStatus::fine : ExitStatus::failed;
  const auto outcome = TRY(answer);
  if (!outcome) {
    return fail("the podstage service is not running",
                "start podstage-server or podstage-agent, or run `podstage apply`");
  }
  fmt::print("{}", invocation.has(json_option)
                       ? pretty_json({{"changed", outcome->changed}, {"summary", outcome->summary}})
                       : outcome->summary + '\n');
  return ExitStatus::fine;
}

}  // namespace

Commands reload_commands() {
  return {{.name = "reload",
           .summary = "Tell the service to apply the changed configuration, and wait for the result",
           .example = "--json",
           .options = {quorum_option, json_option},
           .run = reload}};
}

}  // namespace podstage
