#pragma once

#include "reconcile/apply/reconciler.h"
#include "support/fake_api.h"
#include "support/fake_etcd.h"
#include "support/fake_host.h"
#include "support/test_node.h"

namespace podstage::test {

struct FakeEtcdSteps final : EtcdSteps {
  std::atomic<bool> others_are_down = false;
  std::atomic<bool> snapshot_fails = false;
  std::atomic<bool> has_turn = false;

  Result<Turn> await_turn(const NodeConfig& /*config*/, Replaces /*replaces*/, const Reporter& reporter,
                          const std::stop_token& stop) override {
    reporter.info(event::waiting, "waiting for the turn");
    while (others_are_down) TRY(pause_for(std::chrono::milliseconds(5), stop));
    has_turn = true;
    return Turn(this, [this](void*) { has_turn = false; });
  }

  Result<> take_snapshot(const NodeConfig& /*config*/, const Reporter& /*reporter*/,
                         const std::stop_token& /*stop*/) override {
    return snapshot_fails ? fail("no snapshot") : Result<>{};
  }
};

// A scratch node with fake peers. All servers have the same credentials, so two with equal settings have equal files.
class FakeNode : public TestNode {
 public:
  explicit FakeNode(Role role = Role::server);

  FakeHost host{*this};
  FakeApi api;
  FakeEtcd etcd;
  FakeEtcdSteps etcd_steps;
  const Peers peers{host, &host, host, host, api, host, etcd, &etcd_steps};
  const InputSources sources;

  void set(std::string_view yaml) const { write("/etc/rancher/rke2/config.yaml.d/test.yaml", yaml); }
  void install_credentials() const;
  // Enough of one for a worker that has those credentials.
  void start_supervisor();

  // Each pass has a new Reconciler, as after a restart.
  PassOutcome run(const Pass& pass, const PassContext& context, const PassListener& listener = {}) const;
  PassOutcome boot() const { return run(&Reconciler::apply_files, {Trigger::start, RolloutMode::boot}); }
  PassOutcome resume() const { return run(&Reconciler::apply_last, {Trigger::resume, RolloutMode::boot}); }
  PassOutcome reload(const PassListener& listener = {}, const std::stop_token& stop = {}) const {
    return run(&Reconciler::apply_files, {Trigger::request, RolloutMode::live, stop}, listener);
  }

  [[nodiscard]] StoredState stored() const { return must(Store::last_used(root()).read()); }
  [[nodiscard]] std::string manifest(const std::string& pod) const {
    return read(data("agent/pod-manifests") / (pod + ".yaml"));
  }
  // The digest of each file that a generation decides, and what runs.
  using Picture = std::map<std::string, std::string>;
  [[nodiscard]] Picture picture();
};

// The names under which two pictures differ.
[[nodiscard]] Strings differences(const FakeNode::Picture& one, const FakeNode::Picture& other);
// The summary of a pass that must have succeeded, and the message of one that must have ended as `kind`.
std::string must(const PassOutcome& outcome);
std::string error_of(PassOutcome::Kind kind, const PassOutcome& outcome);

}  // namespace podstage::test
