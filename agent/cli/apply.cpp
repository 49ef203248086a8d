#include "base/lock.h"
#include "cli/load.h"
#include "cli/one_pass.h"
#include "cluster/tasks.h"
#include "log/log.h"
#include "reconcile/preview/observe.h"

namespace podstage {
namespace {

Result<ExitStatus> apply_once(const Invocation& invocation) {
  TRY(load_inputs(invocation));  // A fault in the files leaves no trace, not even the lock's folder.
  return run_one_pass(invocation, "apply", &Reconciler::apply_files);
}

}  // namespace

Result<ExitStatus> run_one_pass(const Invocation& invocation, std::string_view command,
                                const std::function<PassOutcome(Reconciler&, const PassContext&)>& pass) {
  const WriterLock lock = TRY(WriterLock::take(invocation.root, command));
  HostPeers host(invocation.root);
  const Peers peers = host.get();
  ClusterTasks cluster(invocation.root, peers.api, logger());
  const auto reached = [&](const Milestone& milestone) {
    if (const auto* step = std::get_if<milestone::StepBegins>(&milestone)) logger().debug("step: " + step->text);
    if (const auto* in_force = std::get_if<milestone::InForce>(&milestone)) cluster.follow(in_force->config);
  };
  Reconciler reconciler(request_of(invocation), peers, {logger(), logger(), reached});
  const PassOutcome outcome = pass(reconciler, {Trigger::request, mode_without_service(peers), invocation.stop});
  if (invocation.stop.stop_requested()) return interrupted();
  for (const Notice& notice : outcome.notices()) logger().notice(notice);
  if (!outcome.succeeded()) return ExitStatus::failed;
  const PreloadReport images = TRY(reconciler.stager().wait_for_pass(invocation.stop));
  logger().progress({});
  tell_report(logger(), images);
  cluster.finish(std::chrono::minutes(1), invocation.stop);
  fmt::print("{}\n", outcome.summary);
  return images.fine() ? ExitStatus::fine : ExitStatus::failed;
}

Commands apply_commands() {
  return {
      {.name = "apply", .summary = "Apply the configuration once, without the service, and exit", .run = apply_once}};
}

}  // namespace podstage
