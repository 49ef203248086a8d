#pragma once

#include "reconcile/apply/change.h"

namespace podstage {

// Who wants a pass.
enum class Asker {
  start,       // The service starts. An input that was rolled back is not tried again.
  person,      // reload, rollback or apply.
  auto_apply,  // Neither retries such an input nor restores drift.
  background,  // A renewal, a crash or a package upgrade: only new certificates take effect.
};

struct Occasion {
  Asker asker = Asker::person;
  bool booting = false;  // The node is not up yet. Success then means that its pods are healthy.
  std::stop_token stop;
};

// The one writer of a node: checks what is wanted, stages its runtime and images, and makes the Change.
// The caller holds the WriterLock, and runs one pass at a time.
class Reconciler {
 public:
  struct Hooks {
    ImageStager::OnPass on_image_pass = [](const Result<PreloadReport>&) {};
    // With each node whose images are about to be staged, and after each renewal.
    std::function<void(const DesiredNode&)> on_node = [](const DesiredNode&) {};
  };

  // `live` is Manner's.
  Reconciler(InputSources request, bool live, Hooks hooks);

  // Each returns a line for the operator. It fails, and has logged why, if the change is refused, rolled back or
  // not healthy.
  [[nodiscard]] Result<std::string> apply_files(const Occasion& occasion);
  [[nodiscard]] Result<std::string> apply_last(const Occasion& occasion);
  // Without a number, to the generation before the current one.
  [[nodiscard]] Result<std::string> roll_back(std::optional<int> number, const Occasion& occasion);

  [[nodiscard]] ImageStager& stager() { return stager_; }
  [[nodiscard]] LogOnce& complaints() { return complaints_; }
  // For a command that is about to end: gives the cluster's objects the time that they need.
  void wait_for_cluster();

 private:
  struct Pass {
    Store store;
    StoredState stored;
    DesiredNode node;
    const Inputs* inputs = nullptr;  // If the node comes from the operator's files.
    std::string reason;
    std::optional<HeldInput> held;
  };

  [[nodiscard]] Result<std::string> run(Result<Pass> pass, const Occasion& occasion);
  [[nodiscard]] Result<Pass> pass_for_last() const;
  [[nodiscard]] Result<Pass> pass_for_rollback(std::optional<int> number) const;
  [[nodiscard]] Result<> admit(const Pass& pass);
  [[nodiscard]] Result<> stage_ahead(Pass& pass, const std::stop_token& stop);
  [[nodiscard]] Result<std::string> change(Pass& pass, const Occasion& occasion);
  void stage(const DesiredNode& node, const StoredState& stored);
  [[nodiscard]] bool is_service() const { return request_.service.has_value(); }

  InputSources request_;
  bool live_;
  Hooks hooks_;
  LogOnce complaints_;
  LogOnce warnings_;  // Warnings and notes that a reload does not repeat.
  ImageStager stager_;
  std::jthread cluster_;
};

// Whether containerd or the kubelet runs as podstage's unit, so that a command outside the service must mind them.
[[nodiscard]] bool units_are_running(const Root& root);

}  // namespace podstage
