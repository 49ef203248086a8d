#include "addons/bundled.h"
#include "base/lock.h"
#include "cli/load.h"
#include "cli/one_pass.h"
#include "cluster/etcd_steps.h"
#include "cluster/tasks.h"
#include "join/server_join.h"
#include "log/log.h"
#include "reconcile/preview/observe.h"

namespace podstage {
namespace {

Result<ExitStatus> apply_once(const Invocation& invocation) {
  TRY(load_inputs(invocation));  // A fault in the files leaves no trace, not even the lock's folder.
  return run_one_pass(invocation, "apply", [&](Reconciler& reconciler, const PassContext& context) {
    const PassOutcome outcome = reconciler.apply_files(context);
    // A machine image that is made under --root must not get a node's identity.
    if (!outcome.succeeded() || !invocation.root.is_host()) return outcome;
    OneShotHttp http;
    const auto joined = load_inputs(invocation).and_then([&](const Inputs& inputs) {
      return inputs.config.can_join()
                 ? join_cluster(http, inputs.root, inputs.config, logger(), context.stop)
                 : join_as_server(http, inputs.root, inputs.config, grpc_etcd(), logger(), context.stop);
    });
    if (joined) return *joined == JoinChange::nothing ? outcome : reconciler.apply_files(context);
    if (!outcome.errors.empty()) return failed_pass(PassOutcome::Kind::failed, joined.error());
    logger().warning(event::join_failed, joined.error());  // The credentials from before still work.
    return outcome;
  });
}

// Under --root no cluster task runs, and the folder is to look like a node all the same.
Result<> stage_without_cluster(const Invocation& invocation) {
  if (invocation.root.is_host()) return {};
  const Inputs inputs = TRY(load_inputs_unchecked(invocation));
  if (!inputs.stored.current || !inputs.config.is_server()) return {};
  NodeConfig config = inputs.stored.current->spec.config();
  config.environment = inputs.config.environment;
  return ChartChoice(inputs.root, config, staged_charts(inputs.root, config.layout())).stage();
}

}  // namespace

Result<ExitStatus> run_one_pass(const Invocation& invocation, std::string_view command, const Pass& pass) {
  const WriterLock lock = TRY(WriterLock::take(invocation.root, command));
  HostPeers host(invocation.root);
  ClusterEtcdSteps etcd_steps(invocation.root);
  const Peers peers = host.get(&etcd_steps);
  ClusterTasks cluster(invocation.root, peers.api, peers.etcd, logger());
  ReportTeller teller(logger());
  const auto reached = [&](const Milestone& milestone) {
    const auto* images = std::get_if<milestone::ImagePassEnded>(&milestone);
    if (images != nullptr && images->outcome && images->outcome->is_interim) teller.tell(*images->outcome);
    if (const auto* step = std::get_if<milestone::StepBegins>(&milestone)) logger().debug("step: " + step->text);
    if (const auto* in_force = std::get_if<milestone::InForce>(&milestone)) cluster.follow(in_force->config);
  };
  Reconciler reconciler(request_of(invocation), peers, {logger(), logger(), reached});
  const PassOutcome outcome =
      pass(reconciler, {Trigger::request, mode_without_service(peers), invocation.stop, invocation.has(quorum_option)});
  if (invocation.stop.stop_requested()) return interrupted();
  for (const Notice& notice : outcome.notices()) logger().notice(notice);
  if (!outcome.succeeded()) return ExitStatus::failed;
  TRY(stage_without_cluster(invocation));
  const PreloadReport images = TRY(reconciler.stager().wait_for_pass(invocation.stop));
  logger().progress({});
  teller.tell(images);
  cluster.finish(std::chrono::minutes(1), invocation.stop);
  fmt::print("{}\n", outcome.summary);
  return images.fine() ? ExitStatus::fine : ExitStatus::failed;
}

Commands apply_commands() {
  return {{.name = "apply",
           .summary = "Apply the configuration once, without the service, and exit",
           .example = "--root /mnt/image",
           .options = {quorum_option},
           .run = apply_once}};
}

}  // namespace podstage
