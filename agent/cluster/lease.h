#pragma once

#include "base/clock.h"
#include "peers/kubernetes/client.h"

namespace podstage {

// One server's part in a Lease of kube-system, with RKE2's times. Only this server's own clock counts.
class LeaderLease {
 public:
  LeaderLease(const KubeClient& client, std::string name, std::string identity, Clock& clock)
      : client_(client), name_(std::move(name)), identity_(std::move(identity)), clock_(clock) {}

  // Takes it if it is free, or renews it. Returns whether this server may act as its holder until the next call, which
  // is due after `interval`.
  [[nodiscard]] bool contend(const std::stop_token& stop);
  static constexpr std::chrono::seconds interval{5};

  // So that another server need not wait for it to run out.
  void release();

 private:
  // False if another server has it.
  [[nodiscard]] Result<bool> write(const std::stop_token& stop);

  const KubeClient& client_;
  std::string name_;
  std::string identity_;
  Clock& clock_;
  std::string seen_version_;
  SteadyClock::time_point seen_at_;
  std::optional<SteadyClock::time_point> renewed_at_;
};

}  // namespace podstage
