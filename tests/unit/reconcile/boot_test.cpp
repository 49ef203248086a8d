#include "support/fake_node.h"

namespace podstage::test {
namespace {

// The texts of the steps of a pass, a line each.
std::string steps_of(const FakeNode& node, Trigger trigger = Trigger::start, RolloutMode mode = RolloutMode::boot) {
  std::string steps;
  const PassListener listener{.reached = [&](const Milestone& milestone) {
    if (const auto* step = std::get_if<milestone::StepBegins>(&milestone)) steps += step->text + '\n';
  }};
  must(node.run(&Reconciler::apply_files, {trigger, mode}, listener));
  return steps;
}

bool in_order(const std::string& steps, const Strings& parts) {
  std::size_t at = 0;
  return std::ranges::all_of(parts, [&](const auto& part) { return (at = steps.find(part, at)) != std::string::npos; });
}

}  // namespace

TEST_CASE("A new cluster's control plane waits for its own images, and only its scheduler for add-ons", "[boot]") {
  const FakeNode node;
  const std::string steps = steps_of(node);
  CAPTURE(steps);
  CHECK(in_order(steps, {"hardened-etcd", "start kubelet", "manifest of etcd", "manifest of kube-apiserver", "add-ons",
                         "manifest of kube-scheduler"}));
  CHECK_FALSE(contains(steps, "wait for etcd\n"));
}

TEST_CASE("A kubelet that will be given pods at once waits for the add-ons", "[boot]") {
  const FakeNode node(Role::agent);
  node.install_credentials();
  CHECK(in_order(steps_of(node), {"add-ons", "start kubelet"}));
}

TEST_CASE("A boot ends only when the kubelet that it has started is healthy", "[boot]") {
  const Role role = GENERATE(Role::server, Role::agent);
  const FakeNode node(role);
  if (role == Role::agent) node.install_credentials();
  CHECK(steps_of(node).ends_with("check that kubelet is healthy\n"));
  CHECK_FALSE(contains(steps_of(node), "check that kubelet"));
}

TEST_CASE("A kubelet that may not have reached the API server is restarted for a new etcd", "[boot]") {
  const FakeNode node;
  steps_of(node);
  const bool kubelet_changes = GENERATE(false, true);
  node.set(fmt::format("etcd-arg: snapshot-count=9000\n{}", kubelet_changes ? "kubelet-arg: max-pods=99" : ""));
  const std::string steps = steps_of(node, Trigger::request, RolloutMode::live);
  CAPTURE(steps);
  CHECK(in_order(steps, {"stop kube-apiserver", "manifest of etcd"}));
  CHECK(in_order(steps, {"manifest of etcd", "the old etcd has ended", "restart kubelet"}) == kubelet_changes);
}

}  // namespace podstage::test
