#pragma once

#include <memory>

#include "node/etcd/roster.h"
#include "node/pki/api_access.h"

namespace podstage {

// A way to etcd that a majority stands behind.
struct Quorum {
  std::shared_ptr<EtcdClient> client;
  EtcdMembers members;
};

// Through this server's own member, or else through one of `others`.
[[nodiscard]] Result<Quorum> reach_quorum(const EtcdAccess& access, const EtcdMembers& others,
                                          const std::stop_token& stop);

// Fails, and names it, if a voter other than `own` does not serve.
[[nodiscard]] Result<> check_other_voters(const EtcdAccess& access, const EtcdMembers& members, MemberId own,
                                          const std::stop_token& stop);

// Has another voter lead, if `member` does now. Without this, its going would cost an election.
void relieve_leader(const EtcdAccess& access, const EtcdMembers& members, const EtcdMember& member,
                    const std::stop_token& stop);

struct MemberState {
  EtcdMember member;
  Result<EtcdStatus> status;
};

// Asks each member side by side. It needs no quorum.
[[nodiscard]] Result<std::vector<MemberState>> survey_members(const EtcdAccess& access, const Roster& known,
                                                              const std::stop_token& stop);

}  // namespace podstage
