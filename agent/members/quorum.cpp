#include "members/quorum.h"

#include <future>

namespace podstage {

using View = EtcdClient::View;

Result<Quorum> reach_quorum(const EtcdAccess& access, const EtcdMembers& others, const std::stop_token& stop) {
  std::vector<std::shared_ptr<EtcdClient>> clients;
  if (access.own) clients.push_back(access.own);
  for (const EtcdMember& member : others) {
    if (!member.is_learner) clients.push_back(access.of(member));
  }
  for (const auto& client : clients) {
    if (auto members = client->members(View::agreed, stop)) return Quorum{client, std::move(*members)};
    if (stop.stop_requested()) return interrupted();
  }
  return fail(ErrorKind::unreachable, "etcd has no quorum, or cannot be reached on port 2379",
              "start more than half of the servers; `podstage etcd members` on a server shows which are down");
}

Result<> check_other_voters(const EtcdAccess& access, const EtcdMembers& members, MemberId own,
                            const std::stop_token& stop) {
  for (const EtcdMember& member : members) {
    if (member.id == own || member.is_learner || access.of(member)->members(View::agreed, stop)) continue;
    return fail(ErrorKind::unreachable,
                fmt::format("etcd on {} ({}) is not healthy", member.node_name(), host_of(member)),
                "repair that server, or delete its Node if it is gone");
  }
  return {};
}

void relieve_leader(const EtcdAccess& access, const EtcdMembers& members, const EtcdMember& member,
                    const std::stop_token& stop) {
  const auto leader = access.of(member);
  if (leader->status(stop).value_or(EtcdStatus{}).leader != member.id) return;
  for (const EtcdMember& other : members) {
    if (other.id != member.id && !other.is_learner && leader->hand_leadership_to(other.id, stop)) return;
  }
}

Result<std::vector<MemberState>> survey_members(const EtcdAccess& access, const Roster& known,
                                                const std::stop_token& stop) {
  auto members = access.own->members(View::own, stop);
  if (!members && !known.members.empty()) {
    members = reach_quorum(access, known.others(), stop).value_or(Quorum{.members = known.members}).members;
  }
  if (!members) return fail(members.error());
  std::ranges::sort(*members, {}, &EtcdMember::label);
  std::vector<std::future<MemberState>> coming;
  for (const EtcdMember& member : *members) {
    coming.push_back(std::async(std::launch::async, [&] {
      return MemberState{member, access.of(member)->status(stop)};
    }));
  }
  std::vector<MemberState> states;
  states.reserve(coming.size());
  for (auto& state : coming) states.push_back(state.get());
  return states;
}

}  // namespace podstage
