#include "node/pki/credentials.h"
#include "service/health_teller.h"
#include "support/fake_node.h"

namespace podstage::test {
namespace {

// One letter for each look: healthy, a bad answer, exited, unknown, or healthy in a new container.
// Gives a letter for each too: a warning, the news that it is back, or nothing.
std::string told_of(std::string_view looks) {
  HealthTeller teller;
  std::string told;
  int instance = 0;
  for (const char look : looks) {
    Condition etcd{"etcd", Condition::Kind::pod};
    if (look == 'b' || look == 'x') etcd.state = Condition::State::unhealthy;
    if (look == '?') etcd.state = Condition::State::unknown;
    if (look == 'x') etcd.health.phase = Health::Phase::exited;
    etcd.health.container = Container{.id = std::to_string(instance += look == 'n' ? 1 : 0)};
    const Notices notices = teller.take({{etcd}}, {}, [](const Condition&) { return Strings{}; });
    told += notices.empty() ? '-' : notices.at(0).level == Notice::Level::warning ? 'W' : 'B';
  }
  return told;
}

NodeHealth health_of(const FakeNode& node) {
  return check_health(node.peers, node.root(), subject_of(node.stored(), {}));
}

}  // namespace

TEST_CASE("A failure is told once, and so is its end", "[health]") {
  const auto [looks, told] = GENERATE(table<std::string, std::string>({
      {"hbhbh", "-----"},
      {"hbbbbhhh", "--W---B-"},
      {"hxxnh", "-W--B"},
      {"hnh", "-WB"},
      {"hxnxnxnnhh", "-W------B-"},
      {"hx??hh", "-W---B"},
  }));
  CHECK(told_of(looks) == told);
}

TEST_CASE("What cannot be asked is unknown, and an effect names its cause", "[health]") {
  FakeNode node;
  must(node.boot());
  CHECK(health_of(node).summary() == "unknown: address");  // As under any --root.

  node.host.cri_fails = true;
  CHECK(health_of(node).summary() == "unhealthy: containerd");
  CHECK(health_of(node).find("etcd")->state == Condition::State::unknown);

  node.host.cri_fails = false;
  node.host.pods_hang = true;
  node.remove(TestNode::data("server/db/etcd/member"));
  CHECK_THAT(health_of(node).find("kube-scheduler")->finding.remedy, Contains("this node had etcd data"));
}

TEST_CASE("Certificates that were made while the clock was ahead are made again", "[health]") {
  constexpr std::chrono::days error{310};
  FakeNode node;
  must(node.boot());
  node.host.advance(error);
  must(node.boot());
  node.host.advance(-error);
  CHECK_THAT(health_of(node).find("certificates")->finding.problem, Contains("clock"));
  must(node.boot());
  for (const CertificateSummary& each : must(list_certificates(node.root(), {}))) {
    CHECK(each.not_before < node.host.wall_time());
  }
}

TEST_CASE("A clock that is behind is named, and costs no certificate", "[health]") {
  FakeNode node;
  must(node.boot());
  const std::string before = node.read(TestNode::data("agent/client-kubelet.crt"));
  node.host.advance(-std::chrono::days(100));
  CHECK_THAT(health_of(node).find("certificates")->finding.problem, Contains("clock"));
  node.boot();
  CHECK(node.read(TestNode::data("agent/client-kubelet.crt")) == before);
}

}  // namespace podstage::test
