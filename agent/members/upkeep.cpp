#include "members/upkeep.h"

#include "config/host/addresses.h"
#include "images/import/space.h"
#include "members/space.h"
#include "members/turn.h"
#include "node/etcd/data.h"

namespace podstage {

using namespace std::chrono_literals;

Duration MemberUpkeep::look() {
  const Duration usual = clock_.now() < began_ + 1min ? 1s : 5s;
  if (!has_etcd_log(root_, config_.layout())) return usual;  // Until then the roster is the join's.
  Roster roster = read_roster(root_, config_.layout()).value_or(Roster{});
  const auto status = access_.own->status(stop_);
  const auto quorum = reach_quorum(access_, roster.others(), stop_);
  if (status) roster.own_id = status->id;
  if (!quorum || roster.own_id == 0) return usual;

  roster.members = quorum->members;
  std::vector<Result<>> outcomes{write_roster(root_, config_, roster)};
  if (roster.own() == nullptr) return usual;
  outcomes.push_back(follow_own_address(*quorum, *roster.own()));
  for (const EtcdMember& member : roster.members) {
    if (member.is_learner) outcomes.push_back(tend_learner(*quorum, member));
  }
  if (status && !status->is_learner) outcomes.push_back(tend_space(*quorum, *status));
  for (const Result<>& outcome : outcomes) {
    if (!outcome) reporter_.debug(describe(outcome.error()));
  }
  return count_voters(roster.members) < std::ssize(roster.members) ? 500ms : usual;
}

void MemberUpkeep::warn_once(event::Id id, const Error& problem) const {
  reporter_.notice({Notice::Level::warning, id, problem, {.component = "etcd"}, Notice::Repeat::once});
}

Result<> MemberUpkeep::follow_own_address(const Quorum& quorum, const EtcdMember& own) const {
  if (!has_moved(config_, own) || (root_.is_host() && !is_own_address(config_.host.addresses.front()))) return {};
  TRY(quorum.client->move_member(own.id, own_peer_url(config_), stop_));
  reporter_.info(event::member_changed, fmt::format("changed the address of the etcd member {} from {} to {}", own.name,
                                                    host_of(own), config_.host.addresses.front().text()));
  return {};
}

// etcd refuses the promotion until the learner has caught up. It has room for one learner, so a dead one must go.
Result<> MemberUpkeep::tend_learner(const Quorum& quorum, const EtcdMember& learner) {
  const auto status = access_.of(learner)->status(stop_);
  if (status && quorum.client->promote_member(learner.id, stop_)) {
    reporter_.info(event::member_changed,
                   fmt::format("the etcd member {} has caught up, and now has a vote", learner.label()));
    return {};
  }
  Progress& progress = learners_.try_emplace(learner.id, Progress{.at = clock_.now()}).first->second;
  if (status && status->applied > progress.applied) progress = {status->applied, clock_.now()};
  if (clock_.now() < progress.at + 5min) return {};
  TRY(quorum.client->remove_member(learner.id, stop_));
  reporter_.warning(
      event::member_changed,
      {.problem = fmt::format("removed the etcd member {}, which has made no progress in joining for 5 minutes",
                              learner.label()),
       .remedy = "look at that server's journal, and check that the others can reach its ports 2379 and 2380"});
  return {};
}

Result<> MemberUpkeep::tend_space(const Quorum& quorum, const EtcdStatus& status) {
  const DatabaseSpace space{status.size, etcd_quota(config_)};
  if (is_worth_defragmenting(status, space.quota) && clock_.now() >= next_defragmentation_) {
    if (defragment(quorum, status)) return {};
  }
  if (space.is_tight()) warn_once(event::etcd_space, space.warning());
  if (!status.lacks_space || space.size > space.quota / 10 * 9) return {};
  TRY(access_.own->clear_space_alarm(status.id, stop_));
  reporter_.info(event::etcd_space, "cleared etcd's alarm NOSPACE, as its database has room again");
  return {};
}

Result<> MemberUpkeep::defragment(const Quorum& quorum, const EtcdStatus& status) {
  const auto check_others = [&] { return check_other_voters(access_, quorum.members, status.id, stop_); };
  // Under an alarm, etcd cannot write the turn down. It accepts no writes then, so little is lost.
  const bool needs_turn = count_voters(quorum.members) > 1 && status.faults.empty();
  const auto turn =
      needs_turn ? TRY(Turn::take(access_, quorum, config_.host.node_name, check_others, stop_)) : nullptr;
  next_defragmentation_ = clock_.now() + (status.lacks_space ? 1min : 10min);
  const Stopwatch took;
  const Result<> done =
      require_room(root_ / config_.layout().etcd(), status.size_in_use, "defragment etcd").and_then([&] {
        relieve_leader(access_, quorum.members, *find_member(quorum.members, status.id), stop_);
        return access_.own->defragment(stop_);
      });
  if (done) {
    reporter_.info(event::etcd_space, fmt::format("defragmented etcd in {}, which has freed about {}", took.text(),
                                                  format_bytes(status.size - status.size_in_use)));
  } else if (!stop_.stop_requested()) {
    warn_once(event::etcd_space, done.error());
  }
  return done;
}

}  // namespace podstage
