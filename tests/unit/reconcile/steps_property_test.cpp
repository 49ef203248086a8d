#include <sys/resource.h>

#include <csignal>
#include <random>

#include "reconcile/preview/preview.h"
#include "support/fake_node.h"

namespace podstage::test {
namespace {

// Each key is left out, or has one of its values.
const std::map<std::string, Strings> choices{
    {"etcd-arg", {"[log-level=warn]", "[log-level=error]"}},
    {"kube-apiserver-arg", {"[v=1]", "[v=2]"}},
    {"kube-controller-manager-arg", {"[v=1]"}},
    {"kube-scheduler-arg", {"[v=1]"}},
    {"kube-proxy-image", {"example.org/proxy:1"}},
    {"kubelet-arg", {"[v=1]", "[config=/etc/kubelet.yaml]"}},
    {"audit-policy-file", {"/etc/audit.yaml"}},
    {"disable-scheduler", {"true"}},
    {"disable-kube-proxy", {"true"}},
    {"disable-cloud-controller", {"true"}},
    {"nonroot-devices", {"true"}},
    {"node-label", {"[a=b]"}},
};

std::string random_settings(std::mt19937& random) {
  std::string yaml;
  for (const auto& [key, values] : choices) {
    if (random() % 3 == 0) yaml += fmt::format("{}: {}\n", key, values[random() % values.size()]);
  }
  return yaml;
}

void boot_with(const FakeNode& node, const std::string& settings) {
  node.write("/etc/kubelet.yaml", "maxPods: 7");
  node.write("/etc/audit.yaml", "kind: Policy");
  node.set(settings);
  must(node.boot());
}

enum class Mishap { stop, power_cut, full_disk, silent_peers, count };

void fill_disk(bool full) {
  std::ignore = std::signal(SIGXFSZ, SIG_IGN);
  const rlimit limit{full ? 0 : RLIM_INFINITY, RLIM_INFINITY};
  ::setrlimit(RLIMIT_FSIZE, &limit);
}

}  // namespace

TEST_CASE("The planned steps run, and a failure at any of them leaves the old or the new generation", "[property]") {
  const unsigned seed = GENERATE(range(0U, 40U));
  std::mt19937 random(seed);
  const std::string from = random_settings(random);
  const std::string to = random_settings(random);
  const auto mishap = static_cast<Mishap>(seed % static_cast<unsigned>(Mishap::count));
  CAPTURE(seed, from, to, mishap);

  FakeNode node;
  FakeNode fresh;
  boot_with(node, from);
  boot_with(fresh, to);
  const auto old_picture = node.picture();
  node.set(to);
  Strings planned;
  for (const Step& step :
       must(preview(node.peers, must(gather_inputs(node.sources)), RolloutMode::live)).plan.steps()) {
    planned.push_back(describe(step));
  }
  const std::size_t unlucky = random() % (planned.size() + 1);

  Strings ran;
  bool rolls_back = false;
  const std::stop_source stop;
  const auto strike = [&](bool now) {
    if (now && (mishap == Mishap::stop || mishap == Mishap::power_cut)) stop.request_stop();
    fill_disk(now && mishap == Mishap::full_disk);
    node.host.systemd_fails = node.host.cri_fails = now && mishap == Mishap::silent_peers;
  };
  const auto follow = [&](const Milestone& milestone) {
    if (std::holds_alternative<milestone::ImagePassEnded>(milestone)) return;  // From another thread.
    rolls_back |= std::holds_alternative<milestone::RollbackBegins>(milestone);
    const auto* step = rolls_back ? nullptr : std::get_if<milestone::StepBegins>(&milestone);
    strike(step != nullptr && ran.size() == unlucky);
    if (step != nullptr) ran.push_back(step->text);
  };
  const PassOutcome outcome = node.reload({.reached = follow}, stop.get_token());
  strike(false);
  CAPTURE(unlucky, planned, outcome.kind);

  if (!outcome.succeeded()) planned.resize(std::max(unlucky + 1, std::min(ran.size(), planned.size())));
  CHECK(ran == planned);
  if (mishap == Mishap::power_cut) node.host.cut_power();
  if (mishap == Mishap::power_cut || node.stored().trial) must(node.resume());
  const bool is_old = node.stored().state.current == 1;
  CHECK(is_old == (outcome.kind == PassOutcome::Kind::rolled_back || from == to));
  CHECK(differences(node.picture(), is_old ? old_picture : fresh.picture()) == Strings{});
}

}  // namespace podstage::test
