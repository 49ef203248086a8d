#include "cli/load.h"
#include "reconcile/inputs/service_environment.h"
#include "service/service.h"

namespace podstage {
namespace {

Result<ExitStatus> serve(const Invocation& invocation) {
  const InputSources given = request_of(invocation);
  const Role role = given.role.value_or(Role::server);
  // The environment files are read anew for each pass, so a reload sees them as a restart would.
  const ServiceRecord record{.role = role,
                             .config = given.config,
                             .flags = given.flags,
                             .environment = own_variables(given.environment, read_environment_files(given.root, role))};
  const bool supervised = std::getenv("NOTIFY_SOCKET") != nullptr;
  const bool started =
      TRY(run_service({.root = given.root, .role = role, .service = record}, supervised, invocation.stop));
  return started ? ExitStatus::fine : ExitStatus::failed;
}

}  // namespace

Commands serve_commands() {
  return {{.name = "server", .summary = "Run this node as a server: the service behind podstage-server", .run = serve},
          {.name = "agent", .summary = "Run this node as a worker: the service behind podstage-agent", .run = serve}};
}

}  // namespace podstage
