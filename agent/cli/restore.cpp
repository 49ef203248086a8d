#include "cli/restore.h"

#include <unistd.h>

#include "base/lock.h"
#include "base/process.h"
#include "cli/load.h"
#include "log/log.h"
#include "snapshots/restore.h"

namespace podstage {
namespace {

constexpr Option snapshot_argument{.name = "FILE",
                                   .value_name = "FILE",
                                   .help = "A snapshot or its zip file, or a name from `podstage etcd-snapshot list`",
                                   .required = true};

Result<> stop_pods(const Invocation& invocation) {
  if (!invocation.root.is_host()) return {};
  const Environment environment =
      overlay(invocation.environment, {{"PATH", fmt::format("{}:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin:{}",
                                                            fs::read_symlink("/proc/self/exe").parent_path(),
                                                            value_of(invocation.environment, "PATH"))}});
  const ProgramOutput ran =
      TRY(run_program({{"/usr/bin/env", "podstage-stop-pods"}, environment}, std::chrono::minutes(5), invocation.stop));
  if (ran.status == 0) return {};
  return fail(fmt::format("cannot stop the pods, so etcd keeps its present data: {}", trim(ran.errors)),
              "correct that, and run this command again");
}

void print_next_steps(const Invocation& invocation, const NodeConfig& config, const Recovery& recovery) {
  if (!recovery.kept.empty()) fmt::print("What was replaced is kept in {}.\n", recovery.kept);
  if (!load_inputs(invocation))
    fmt::print("Set `podstage-release` in config.yaml.d/99-release.yaml to the release that the cluster ran.\n");
  fmt::print("Start this server with `systemctl start podstage-server`.\n");
  if (recovery.other_servers.empty()) return;
  const std::string url = SocketAddress{config.host.addresses.front(), supervisor_port}.text();
  fmt::print(
      "The other servers must not continue with their own data. Stop them first, and then join each one again:\n");
  for (const std::string& name : recovery.other_servers) {
    fmt::print("  on {}: run `podstage-stop-pods`, move {} away, set `server: https://{}`, and start podstage-server\n",
               name, config.layout().etcd(), url);
  }
  fmt::print(
      "Under RKE2, use `rke2-killall.sh` and rke2-server. For a server that is gone, run `kubectl delete node "
      "NAME`.\n");
}

// Without a snapshot, etcd keeps its data.
Result<ExitStatus> recover(const Invocation& invocation, const NodeConfig& config, const std::string& snapshot) {
  std::optional<WriterLock> lock;
  const auto stop_node = [&]() -> Result<> {
    TRY(stop_pods(invocation));
    lock.emplace(TRY(WriterLock::take(invocation.root, "etcd-snapshot restore")));
    return {};
  };
  OneShotHttp http;
  const Reporter& reporter = logger();
  const Recovery recovery = TRY(
      snapshot.empty() ? reset_members(invocation.root, config, stop_node)
                       : restore_snapshot(SnapshotSite::of(invocation.root, config, http, reporter, invocation.stop),
                                          snapshot, stop_node));
  fmt::print("{}, and this server is the only member.\n",
             snapshot.empty() ? "etcd has kept its data" : "The snapshot is restored");
  print_next_steps(invocation, config, recovery);
  return ExitStatus::fine;
}

Result<ExitStatus> restore(const Invocation& invocation) {
  if (invocation.value(snapshot_argument).empty()) return fail("the name of the snapshot is empty");
  return recover(invocation, TRY(load_etcd_server(invocation)), invocation.value(snapshot_argument));
}

}  // namespace

Result<ExitStatus> reset_cluster(const Invocation& invocation, const NodeConfig& config) {
  return recover(invocation, config, config.settings.cluster_reset_snapshot);
}

Commands restore_commands() {
  return {{.name = "etcd-snapshot restore",
           .summary = "Verify a snapshot, stop all pods, and put etcd back to that snapshot",
           .example = "etcd-snapshot-server-1-1767225600",
           .options = {snapshot_argument},
           .run = restore}};
}

}  // namespace podstage
