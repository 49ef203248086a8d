#pragma once

#include <set>

#include "peers/etcd/client.h"
#include "support/eventually.h"

namespace podstage::test {

// The members of one cluster. Member N is at 10.0.0.N, and member 1 also on loopback.
class FakeEtcd final : public EtcdDialer {
 public:
  struct Cluster {
    EtcdMembers members{member(1)};
    std::set<MemberId> down;
    std::map<MemberId, EtcdStatus> states;  // But for the id and the leader.
    MemberId leader = 1;
    bool learners_lag = false;
    std::map<std::string, std::string> keys;
    std::map<std::uint64_t, std::string> leases;  // The key of each.
    Strings done;                                 // "remove 2"
  };
  Shared<Cluster> cluster;

  [[nodiscard]] static EtcdMember member(MemberId id, bool is_learner = false) {
    return {id, fmt::format("node-{}-abcd", id), {fmt::format("https://10.0.0.{}:2380", id)}, {}, is_learner};
  }

  std::unique_ptr<EtcdClient> dial(const std::string& url, const HttpTls& tls) override;
};

}  // namespace podstage::test
