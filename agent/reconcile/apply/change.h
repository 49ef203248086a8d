#pragma once

#include "reconcile/apply/log_once.h"
#include "reconcile/apply/rollout.h"

namespace podstage {

// One Rollout with its bookkeeping: the generation is recorded before the first write, and then becomes the current
// one or is rolled back. Whenever the process dies, the stored says how to go on.
class Change {
 public:
  struct Context {
    Root root;
    Store store;
    Manner manner;
    ImageStager& stager;
    LogOnce& complaints;
    std::function<void(const DesiredNode&)> stage;  // Has the stager begin on another node's images.
    std::stop_token stop;
    Stopwatch took;             // Since the pass began.
    bool logs_outcome = false;  // A command prints it instead.
  };

  // An empty `reason` is taken from the plan. `held` is what State::held becomes if the change goes through.
  Change(Context context, StoredState stored, const DesiredNode& node, std::string reason,
         std::optional<HeldInput> held)
      : context_(std::move(context)),
        stored_(std::move(stored)),
        node_(node),
        reason_(std::move(reason)),
        held_(std::move(held)) {}

  // Returns a line for the operator. A component's fault has been logged already.
  [[nodiscard]] Result<std::string> run();

 private:
  [[nodiscard]] Strings components_to_guard();
  [[nodiscard]] Result<> begin_trial();
  [[nodiscard]] Result<> commit(bool proven);
  [[nodiscard]] Result<> record_manifests(const DesiredNode& node);
  [[nodiscard]] Error explain(const Fault& fault) const;
  [[nodiscard]] std::optional<std::string> reason_to_keep(const Fault& fault) const;
  [[nodiscard]] Failure settle(const Fault& fault);
  [[nodiscard]] MaybeFault restore();

  Context context_;
  StoredState stored_;
  const DesiredNode& node_;
  std::string reason_;
  std::optional<HeldInput> held_;
  Plan plan_;
  bool cold_ = false;  // Nothing ran before the change, so nothing could be asked how it was.
};

}  // namespace podstage
