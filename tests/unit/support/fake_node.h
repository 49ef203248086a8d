#pragma once

#include "reconcile/apply/reconciler.h"
#include "support/fake_api.h"
#include "support/fake_host.h"
#include "support/test_node.h"

namespace podstage::test {

// A scratch node with fake peers. All servers have the same credentials, so two with equal settings have equal files.
class FakeNode : public TestNode {
 public:
  explicit FakeNode(Role role = Role::server);

  FakeHost host{*this};
  FakeApi api;
  const Peers peers{host, &host, host, host, api, host};
  const InputSources sources;

  void set(std::string_view yaml) const { write("/etc/rancher/rke2/config.yaml.d/test.yaml", yaml); }
  void install_credentials() const;

  // Each pass has a new Reconciler, as after a restart.
  using Pass = std::function<PassOutcome(Reconciler&, const PassContext&)>;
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
