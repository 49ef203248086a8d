#pragma once

#include "reconcile/inputs/peers.h"

namespace podstage {

// The real ones.
class ClusterEtcdSteps final : public EtcdSteps {
 public:
  explicit ClusterEtcdSteps(Root root) : root_(std::move(root)) {}

  Result<Turn> await_turn(const NodeConfig& config, Replaces replaces, const Reporter& reporter,
                          const std::stop_token& stop) override;
  Result<> take_snapshot(const NodeConfig& config, const Reporter& reporter, const std::stop_token& stop) override;

 private:
  Root root_;
  OneShotHttp http_;
};

}  // namespace podstage
