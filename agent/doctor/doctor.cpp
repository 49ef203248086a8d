#include "doctor/doctor.h"

#include <unistd.h>

#include <algorithm>
#include <thread>

#include "doctor/checks.h"

namespace podstage {
namespace {

// Before the limit: when waiting for daemons ends, and when the report is due.
constexpr std::chrono::milliseconds last_call{600};
constexpr std::chrono::milliseconds report_time{300};

struct Check {
  std::string_view name;
  Result<Checkup> (*run)(const Patient&);
  bool needs_root = true;
};

// Causes come before their effects.
constexpr std::array checks{
    Check{"config", examine_config, false},
    Check{"boot", examine_boot},
    Check{"services", examine_services},
    Check{"noexec", examine_mounts, false},
    Check{"disk", examine_disk},
    Check{"inotify", examine_inotify},
    Check{"runtime", examine_runtime, false},
    Check{"containerd", examine_containerd},
    Check{"image-sources", examine_image_sources},
    Check{"image-lists", examine_image_lists},
    Check{"archives", examine_archives},
    Check{"images", examine_images},
    Check{"certificates", examine_certificates},
    Check{"node-name", examine_node_name},
    Check{"manifests", examine_manifests},
    Check{"pods", examine_pods},
    Check{"cni", examine_cni},
    Check{"upgrade", examine_upgrade},
};

Checkup overdue() { return skipped("not done in time; --timeout gives it longer"); }

Checkup run_check(const Check& check, const Patient& patient) {
  if (check.needs_root && patient.root().is_host() && ::geteuid() != 0) return skipped("needs root");
  auto checkup = check.run(patient);
  if (checkup) return std::move(*checkup);
  return patient.stop.stop_requested() ? overdue() : Checkup{.findings = {{.error = checkup.error()}}};
}

// Unlike that of std::async, this future does not wait for its thread when it is dropped.
template <class Work>
auto start_detached(Work work) {
  std::packaged_task<std::invoke_result_t<Work>()> task(std::move(work));
  auto future = task.get_future();
  std::thread(std::move(task)).detach();
  return future;
}

}  // namespace

void Checkup::warn(Error error, Strings evidence) {
  findings.push_back({Verdict::warning, std::move(error), std::move(evidence)});
}

void Checkup::fault(Error error, Strings evidence) {
  findings.push_back({Verdict::problem, std::move(error), std::move(evidence)});
}

Verdict Checkup::verdict() const {
  Verdict worst = skipped ? Verdict::skipped : Verdict::ok;
  for (const Finding& finding : findings) worst = std::max(worst, finding.verdict);
  return worst;
}

Verdict worst_of(const std::vector<Checkup>& checkups) {
  Verdict worst = Verdict::ok;
  for (const Checkup& checkup : checkups) worst = std::max(worst, checkup.verdict());
  return worst;
}

std::vector<Checkup> examine(const Request& request, Clock::duration limit, const std::stop_token& stop) {
  const auto end = Clock::now() + limit;
  std::stop_source cut_short;
  const std::stop_callback forward(stop, [&] { cut_short.request_stop(); });
  const auto in_time = [&](const auto& future) {
    if (future.wait_until(end - last_call) == std::future_status::timeout) cut_short.request_stop();
    return future.wait_until(end - report_time) == std::future_status::ready;
  };

  auto admission = start_detached([request, token = cut_short.get_token()] { return admit(request, token); });
  auto admitted = in_time(admission) ? admission.get()
                                     : fail("the node's configuration and state could not be read in time",
                                            "look for a hung mount or a hung systemd; --timeout gives it longer");
  if (!admitted) return {Checkup{.findings = {{.error = admitted.error()}}, .name = "state"}};
  const auto patient = std::make_shared<const Patient>(std::move(*admitted));

  std::array<std::future<Checkup>, checks.size()> coming;
  std::ranges::transform(checks, coming.begin(), [&](const Check& check) {
    return start_detached([check, patient] { return run_check(check, *patient); });
  });
  std::vector<Checkup> checkups;
  for (std::size_t index = 0; index < checks.size(); ++index) {
    checkups.push_back(in_time(coming[index]) ? coming[index].get() : overdue());
    checkups.back().name = checks[index].name;
  }
  return checkups;
}

}  // namespace podstage
