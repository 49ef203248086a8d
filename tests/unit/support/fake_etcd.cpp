#include "support/fake_etcd.h"

namespace podstage::test {
namespace {

class FakeMember final : public EtcdClient {
 public:
  using Cluster = FakeEtcd::Cluster;

  FakeMember(Shared<Cluster>& cluster, MemberId id) : cluster_(cluster), id_(id) {}

  Result<std::vector<EtcdEntry>> list(const std::string& prefix, const Stop& /*stop*/) override {
    std::vector<EtcdEntry> entries;
    for (const auto& [key, value] : TRY(seen(View::agreed)).keys) {
      if (key.starts_with(prefix)) entries.push_back({key, value, 1});
    }
    return entries;
  }

  Result<> replace(const EtcdEntry& entry, const Stop& /*stop*/) override {
    if (TRY(seen(View::agreed)).keys.contains(entry.key) != (entry.revision != 0))
      return fail(ErrorKind::refused, "changed");
    cluster_.change([&](Cluster& it) { it.keys[it.leases[entry.lease] = entry.key] = entry.value; });
    return {};
  }

  Result<std::uint64_t> grant_lease(std::chrono::seconds /*lifetime*/, const Stop& /*stop*/) override {
    return TRY(seen(View::agreed)).leases.size() + 1;
  }
  Result<> renew_lease(std::uint64_t /*lease*/, const Stop& /*stop*/) override { return {}; }
  Result<> revoke_lease(std::uint64_t lease, const Stop& /*stop*/) override {
    return change("end turn", id_, [&](Cluster& it) { it.keys.erase(it.leases[lease]); });
  }

  Result<EtcdMembers> members(View view, const Stop& /*stop*/) override { return TRY(seen(view)).members; }
  Result<EtcdMembers> add_learner(const std::string& /*peer_url*/, const Stop& /*stop*/) override {
    return fail("only a real etcd is joined");
  }

  Result<> promote_member(MemberId id, const Stop& /*stop*/) override {
    if (cluster_.get().learners_lag) return fail(ErrorKind::refused, "not in sync");
    return change("promote", id,
                  [&](Cluster& it) { std::ranges::find(it.members, id, &EtcdMember::id)->is_learner = false; });
  }

  Result<> remove_member(MemberId id, const Stop& /*stop*/) override {
    return change("remove", id,
                  [&](Cluster& it) { std::erase_if(it.members, [&](const EtcdMember& one) { return one.id == id; }); });
  }

  Result<> move_member(MemberId id, const std::string& peer_url, const Stop& /*stop*/) override {
    return change("move", id,
                  [&](Cluster& it) { std::ranges::find(it.members, id, &EtcdMember::id)->peer_urls = {peer_url}; });
  }

  Result<EtcdStatus> status(const Stop& /*stop*/) override {
    Cluster now = TRY(seen(View::own));
    now.states[id_].id = id_;
    now.states[id_].leader = now.leader;
    return now.states[id_];
  }

  Result<> hand_leadership_to(MemberId id, const Stop& /*stop*/) override {
    return change("lead", id, [&](Cluster& it) { it.leader = id; });
  }
  Result<> defragment(const Stop& /*stop*/) override {
    return change("defragment", id_, [&](Cluster& it) { it.states[id_].size = it.states[id_].size_in_use; });
  }
  Result<> clear_space_alarm(MemberId id, const Stop& /*stop*/) override {
    return change("clear alarm", id, [&](Cluster& it) { it.states[id].lacks_space = false; });
  }
  Result<> snapshot(const Sink& /*sink*/, const Stop& /*stop*/) override { return fail("only a real etcd sends one"); }

 private:
  [[nodiscard]] Result<Cluster> seen(View view) const {
    Cluster now = cluster_.get();
    const auto votes = [&](const EtcdMember& one) { return !one.is_learner && !now.down.contains(one.id); };
    if (now.down.contains(id_)) return fail(ErrorKind::unreachable, "refused");
    if (view == View::agreed && 2 * std::ranges::count_if(now.members, votes) <= count_voters(now.members))
      return fail(ErrorKind::timed_out, "no quorum");
    return now;
  }

  Result<> change(std::string_view what, MemberId id, const std::function<void(Cluster&)>& edit) {
    TRY(seen(View::agreed));
    cluster_.change([&](Cluster& it) {
      edit(it);
      it.done.push_back(fmt::format("{} {}", what, id));
    });
    return {};
  }

  Shared<Cluster>& cluster_;
  MemberId id_;
};

}  // namespace

std::unique_ptr<EtcdClient> FakeEtcd::dial(const std::string& url, const HttpTls& /*tls*/) {
  return std::make_unique<FakeMember>(cluster,
                                      parse_integer<MemberId>(split(parse_url(url).value().host, '.').back()).value());
}

}  // namespace podstage::test
