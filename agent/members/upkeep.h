#pragma once

#include <map>
#include <optional>

#include "base/report.h"
#include "members/quorum.h"

namespace podstage {

// What each server does for etcd, whichever of them leads. Two that do the same at the same time do no harm.
class MemberUpkeep {
 public:
  MemberUpkeep(const Root& root, const NodeConfig& config, const EtcdAccess& access, Clock& clock,
               const Reporter& reporter, std::stop_token stop)
      : root_(root), config_(config), access_(access), clock_(clock), reporter_(reporter), stop_(std::move(stop)) {}

  // Does what is due, and returns how long to wait until the next look. What fails is tried again then.
  [[nodiscard]] Duration look();

 private:
  struct Progress {
    std::uint64_t applied = 0;
    SteadyClock::time_point at;
  };

  [[nodiscard]] Result<> follow_own_address(const Quorum& quorum, const EtcdMember& own) const;
  [[nodiscard]] Result<> tend_learner(const Quorum& quorum, const EtcdMember& learner);
  [[nodiscard]] Result<> tend_space(const Quorum& quorum, const EtcdStatus& status);
  [[nodiscard]] Result<> defragment(const Quorum& quorum, const EtcdStatus& status);
  void warn_once(event::Id id, const Error& problem) const;

  Root root_;
  const NodeConfig& config_;
  const EtcdAccess& access_;
  Clock& clock_;
  const Reporter& reporter_;
  std::stop_token stop_;
  SteadyClock::time_point began_ = clock_.now();
  std::map<MemberId, Progress> learners_;
  SteadyClock::time_point next_defragmentation_;
};

}  // namespace podstage
