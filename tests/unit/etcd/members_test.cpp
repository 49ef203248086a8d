#include "base/files.h"
#include "members/turn.h"
#include "members/upkeep.h"
#include "support/fake_etcd.h"
#include "support/fake_host.h"
#include "support/test_node.h"

namespace podstage::test {
namespace {

using namespace std::chrono_literals;

struct ThreeMembers {
  TestNode node;
  FakeHost clock{node};
  FakeEtcd etcd;
  NodeConfig config = node.configure();
  EtcdAccess access = etcd_access(etcd, node.root(), config);
  std::string journal;
  Reporter reporter{.notice = [this](const Notice& notice) { journal += describe(notice.text); }};
  MemberUpkeep upkeep{node.root(), config, access, clock, reporter, {}};

  ThreeMembers() {
    node.write(config.layout().etcd() / "member/wal/0.wal", "");
    etcd.cluster.change([](auto& it) { it.members = {FakeEtcd::member(1), FakeEtcd::member(2), FakeEtcd::member(3)}; });
  }

  // What one look does.
  Strings look() {
    std::ignore = upkeep.look();
    return etcd.cluster.change([](auto& it) { return std::exchange(it.done, {}); });
  }

  [[nodiscard]] Roster roster() const { return read_roster(node.root(), config.layout()).value(); }
};

}  // namespace

TEST_CASE_METHOD(ThreeMembers, "A learner is promoted once it has caught up, and dropped if it never does",
                 "[members]") {
  etcd.cluster.change([](auto& it) {
    it.members.push_back(FakeEtcd::member(4, /*is_learner=*/true));
    it.learners_lag = true;
  });
  CHECK(look().empty());
  clock.advance(4min);

  SECTION("it is slow") {
    etcd.cluster.change([](auto& it) { it.states[4].applied = 1; });
    CHECK(look().empty());
    clock.advance(4min);
    CHECK(look().empty());
    etcd.cluster.change([](auto& it) { it.learners_lag = false; });
    CHECK(look() == Strings{"promote 4"});
  }
  SECTION("it is dead") {
    etcd.cluster.change([](auto& it) { it.down = {4}; });
    CHECK(look().empty());
    clock.advance(2min);
    CHECK(look() == Strings{"remove 4"});
  }
}

TEST_CASE_METHOD(ThreeMembers, "A server learns from the others that it was removed", "[members]") {
  look();
  must(check_membership(config, roster()));
  etcd.cluster.change([](auto& it) {
    it.members.erase(it.members.begin());
    it.down = {1};
  });
  look();
  CHECK_THAT(error_of(check_membership(config, roster())), Contains("was removed") && Contains("to join again"));
}

TEST_CASE_METHOD(ThreeMembers, "A new address is recorded, unless the one other server would have to do that alone",
                 "[members]") {
  look();
  config = node.configure("node-ip: 10.0.0.9");
  Roster two = roster();
  must(check_move(config, two));
  two.members.pop_back();
  CHECK_THAT(error_of(check_move(config, two)), Contains("10.0.0.1") && Contains("10.0.0.9"));
  CHECK(look() == Strings{"move 1"});
  CHECK(look().empty());
  CHECK(host_of(*roster().own()) == "10.0.0.9");
}

TEST_CASE_METHOD(ThreeMembers, "A member is defragmented in its turn, if that frees enough", "[members]") {
  const auto set_size = [&](std::uint64_t size, std::uint64_t in_use) {
    etcd.cluster.change([&](auto& it) { it.states[1] = {.size = size * mib, .size_in_use = in_use * mib}; });
  };
  set_size(90, 1);
  CHECK(look().empty());
  set_size(900, 700);
  CHECK(look().empty());

  set_size(900, 300);
  etcd.cluster.change([](auto& it) { it.down = {3}; });
  CHECK(look().empty());
  etcd.cluster.change([](auto& it) {
    it.down = {};
    it.keys["podstage/turn"] = "node-2";
  });
  CHECK(look().empty());
  etcd.cluster.change([](auto& it) { it.keys.clear(); });
  CHECK(look() == Strings{"lead 2", "defragment 1", "end turn 1"});
  CHECK(etcd.cluster.get().keys.empty());
}

TEST_CASE_METHOD(ThreeMembers, "The quota is told early, and its alarm is cleared only when there is room",
                 "[members]") {
  etcd.cluster.change([](auto& it) { it.states[1] = {.size = 1700 * mib, .size_in_use = 1650 * mib}; });
  CHECK(look().empty());
  CHECK_THAT(journal, Contains("quota of 2.0 GiB"));
  etcd.cluster.change([](auto& it) {
    it.states[1] = {.size = 2048 * mib, .size_in_use = 2040 * mib, .faults = {"NOSPACE"}, .lacks_space = true};
  });
  CHECK(look().empty());
  etcd.cluster.change([](auto& it) { it.states[1].size_in_use = 1000 * mib; });
  CHECK(look() == Strings{"lead 2", "defragment 1"});
  CHECK(look() == Strings{"clear alarm 1"});
}

TEST_CASE_METHOD(ThreeMembers, "One server has the turn, and gives it back if another has failed meanwhile",
                 "[members]") {
  const Quorum quorum = must(reach_quorum(access, {}, {}));
  int checks_to_pass = 2;
  const auto take = [&](const std::string& name) {
    return Turn::take(access, quorum, name, [&] { return checks_to_pass-- > 0 ? Result<>{} : fail("one is down"); },
                      {});
  };
  auto turn = must(take("node-1"));
  CHECK_THAT(error_of(take("node-2")), Contains("the turn of node-1"));
  etcd.cluster.change([](auto& it) { it.down = {1}; });
  turn.reset();
  CHECK(etcd.cluster.get().keys.empty());

  etcd.cluster.change([](auto& it) { it.down = {}; });
  checks_to_pass = 1;
  CHECK(error_of(take("node-2")) == "one is down");
  CHECK(etcd.cluster.get().keys.empty());
}

}  // namespace podstage::test
