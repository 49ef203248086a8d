// The checks that only say what the node's health says.

#include "doctor/checks.h"

namespace podstage {
namespace {

CheckResult on_running_node(const DoctorContext& context, std::string_view condition, std::string summary) {
  if (!context.root().is_host()) return skipped("the network is not used under --root");
  if (!context.has_started) return skipped("the node has never started");
  CheckResult result{.summary = std::move(summary)};
  add_condition(context, condition, result);
  return result;
}

}  // namespace

void add_condition(const DoctorContext& context, std::string_view name, CheckResult& result) {
  const NodeHealth health = context.health();
  const Condition* condition = health.find(name);
  if (condition == nullptr || condition->healthy()) return;
  if (condition->unhealthy()) return result.fault(condition->finding, condition->last_lines);
  if (!context.root().is_host() && !context.stop.stop_requested()) return;  // Nothing is meant to run there.
  result.findings.push_back({Verdict::unknown,
                             {.problem = condition->finding.problem,
                              .remedy = context.stop.stop_requested() ? "give the check longer with --timeout"
                                                                      : "correct the other problems first"}});
}

Result<CheckResult> examine_address(const DoctorContext& context) {
  return on_running_node(context, "address", "the host has " + comma_joined(context.subject.config.host.addresses));
}

Result<CheckResult> examine_api(const DoctorContext& context) {
  return on_running_node(context, "api", "the Kubernetes API answers, and accepts the kubelet's certificate");
}

Result<CheckResult> examine_node(const DoctorContext& context) {
  return on_running_node(context, "node", fmt::format("the Node {} is Ready", context.subject.config.host.node_name));
}

}  // namespace podstage
