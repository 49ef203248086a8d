#include "node/etcd/data.h"
#include "support/fake_node.h"

namespace podstage::test {
namespace {

struct OneOfTwo : FakeNode {
  Strings kinds;
  Strings without_turn;
  const PassListener listener{.reached = [this](const Milestone& milestone) {
    const auto* step = std::get_if<milestone::StepBegins>(&milestone);
    if (step == nullptr) return;
    kinds.emplace_back(step->kind);
    if (!etcd_steps.has_turn) without_turn.emplace_back(step->kind);
  }};

  OneOfTwo() {
    must(boot());
    write(etcd_database({}), "data");
    set_members({FakeEtcd::member(1), FakeEtcd::member(2)});
  }

  void set_members(const EtcdMembers& members) const { must(write_roster(root(), configure(), {1, members})); }
};

}  // namespace

TEST_CASE_METHOD(OneOfTwo, "Only etcd and the API server wait for their turn, and only beside other servers",
                 "[steps]") {
  const auto [yaml, is_alone, waits] =
      GENERATE(table<std::string, bool, bool>({{"kube-apiserver-arg: [v=2]", false, true},
                                               {"etcd-arg: [snapshot-count=9]", false, true},
                                               {"kube-scheduler-arg: [v=2]", false, false},
                                               {"kube-apiserver-arg: [v=2]", true, false}}));
  if (is_alone) set_members({FakeEtcd::member(1)});
  set(yaml);
  must(reload(listener));
  CHECK(without_turn == (waits ? Strings{"await-turn"} : kinds));
  CHECK_FALSE(etcd_steps.has_turn);
}

TEST_CASE_METHOD(OneOfTwo, "The turn lasts through a rollback", "[steps]") {
  set("kube-apiserver-arg: [v=poison]");
  error_of(PassOutcome::Kind::rolled_back, reload(listener));
  CHECK(without_turn == Strings{"await-turn"});
  CHECK_FALSE(etcd_steps.has_turn);
}

TEST_CASE_METHOD(OneOfTwo, "Without its snapshot, a change of release changes nothing", "[steps]") {
  const Picture before = picture();
  set("podstage-release: v1.35.1+rke2r1");
  etcd_steps.snapshot_fails = true;
  CHECK_THAT(error_of(PassOutcome::Kind::failed, reload(listener)), Contains("no snapshot"));
  CHECK(differences(picture(), before).empty());
}

}  // namespace podstage::test
