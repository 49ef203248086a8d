#include <malloc.h>
#include <systemd/sd-daemon.h>

#include "cli/load.h"
#include "cli/restore.h"
#include "cluster/etcd_steps.h"
#include "log/log.h"
#include "reconcile/inputs/service_environment.h"
#include "service/service.h"

namespace podstage {
namespace {

Result<ExitStatus> serve(const Invocation& invocation) {
  const InputSources given = request_of(invocation);
  const Role role = given.role.value_or(Role::server);
  const bool supervised = std::getenv("NOTIFY_SOCKET") != nullptr;
  if (role == Role::server && !supervised) {
    const auto inputs = gather_inputs(given);
    if (inputs && inputs->config.settings.cluster_reset)
      return reset_cluster(invocation, TRY(load_etcd_server(invocation)));
  }
  // The environment files are read anew for each pass, so a reload sees them as a restart would.
  const ServiceRecord record{.role = role,
                             .config = given.config,
                             .flags = given.flags,
                             .environment = own_variables(given.environment, read_environment_files(given.root, role))};
  ::mallopt(M_ARENA_MAX, 1);  // malloc_trim() gives back the end of the first arena only.
  const std::stop_callback on_stop(invocation.stop, [] { sd_notify(0, "STOPPING=1"); });
  const ServiceOptions options{.supervised = supervised,
                               .output = logger(),
                               .on_ready = [] { sd_notify(0, "READY=1"); },
                               .on_transition =
                                   [](const Transition& row) {
                                     if (row.next != row.state)
                                       logger().debug(fmt::format("state: {}", name_of(row.next)));
                                   },
                               .on_settings = [](const Settings& settings) { show_debug(settings.debug); }};
  HostPeers peers(given.root);
  ClusterEtcdSteps etcd_steps(given.root);
  const ServiceState last = TRY(run_service({.root = given.root, .role = role, .service = record},
                                            peers.get(&etcd_steps), options, invocation.stop));
  return last == ServiceState::gave_up ? ExitStatus::failed : ExitStatus::fine;
}

}  // namespace

Commands serve_commands() {
  return {{.name = "server",
           .summary = "Run this node as a server: the service behind podstage-server",
           .example = "--node-ip 10.0.0.1",
           .run = serve},
          {.name = "agent",
           .summary = "Run this node as a worker: the service behind podstage-agent",
           .example = "--server https://10.0.0.1:9345 --token-file /root/token",
           .run = serve}};
}

}  // namespace podstage
