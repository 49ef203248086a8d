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
  Result<CheckResult> (*run)(const DoctorContext&);
  bool needs_root = true;
};

// Causes come before their effects.
constexpr std::array checks{
    Check{"config", examine_config, false},
    Check{"boot", examine_boot},
    Check{"services", examine_services},
    Check{"address", examine_address},
    Check{"noexec", examine_mounts, false},
    Check{"selinux", examine_selinux},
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
    Check{"etcd", examine_etcd},
    Check{"snapshots", examine_snapshots},
    Check{"pods", examine_pods},
    Check{"links", examine_links},
    Check{"api", examine_api},
    Check{"charts", examine_charts},
    Check{"cni", examine_cni},
    Check{"node", examine_node},
    Check{"upgrade", examine_upgrade},
};

CheckResult unknown(std::string reason, std::string remedy) {
  return {.findings = {{Verdict::unknown, {.problem = std::move(reason), .remedy = std::move(remedy)}}}};
}

CheckResult overdue() { return unknown("the check was not done in time", "give it longer with --timeout"); }

CheckResult run_check(const Check& check, const DoctorContext& context) {
  if (check.needs_root && context.root().is_host() && ::geteuid() != 0)
    return unknown("the check needs root", "run the command as root");
  auto result = check.run(context);
  if (result) return std::move(*result);
  return context.stop.stop_requested() ? overdue() : CheckResult{.findings = {{.error = result.error()}}};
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

void CheckResult::warn(Error error, Strings evidence) {
  findings.push_back({Verdict::warning, std::move(error), std::move(evidence)});
}

void CheckResult::fault(Error error, Strings evidence) {
  findings.push_back({Verdict::problem, std::move(error), std::move(evidence)});
}

Verdict CheckResult::verdict() const {
  Verdict worst = skipped ? Verdict::skipped : Verdict::ok;
  for (const Finding& finding : findings) worst = std::max(worst, finding.verdict);
  return worst;
}

Verdict worst_of(const std::vector<CheckResult>& results) {
  Verdict worst = Verdict::ok;
  for (const CheckResult& result : results) worst = std::max(worst, result.verdict());
  return worst;
}

std::vector<CheckResult> examine(const InputSources& request, Duration limit, const std::stop_token& stop) {
  const auto end = SteadyClock::now() + limit;
  std::stop_source cut_short;
  const std::stop_callback forward(stop, [&] { cut_short.request_stop(); });
  const auto in_time = [&](const auto& future) {
    if (future.wait_until(end - last_call) == std::future_status::timeout) cut_short.request_stop();
    return future.wait_until(end - report_time) == std::future_status::ready;
  };

  auto gathering = start_detached([request, token = cut_short.get_token()] { return gather_context(request, token); });
  auto gathered = in_time(gathering) ? gathering.get()
                                     : fail("the node's configuration and state could not be read in time",
                                            "look for a hung mount or a hung systemd; --timeout gives it longer");
  if (!gathered) return {CheckResult{.findings = {{.error = gathered.error()}}, .name = "state"}};
  const auto context = std::make_shared<const DoctorContext>(std::move(*gathered));

  std::array<std::future<CheckResult>, checks.size()> coming;
  std::ranges::transform(checks, coming.begin(), [&](const Check& check) {
    return start_detached([check, context] { return run_check(check, *context); });
  });
  std::vector<CheckResult> results;
  for (std::size_t index = 0; index < checks.size(); ++index) {
    results.push_back(in_time(coming[index]) ? coming[index].get() : overdue());
    results.back().name = checks[index].name;
  }
  return results;
}

}  // namespace podstage
