#include "helm/controller.h"

#include <thread>

#include "addons/bundled.h"
#include "helm/reconciler.h"
#include "node/pods/document.h"

namespace podstage {
namespace {

using namespace std::chrono_literals;

// The watches carry metadata alone, and only say which chart to look at. So no chart's content stays in memory.
class HelmController {
 public:
  HelmController(const KubeClient& client, const JobSettings& settings, const Reporter& reporter,
                 const std::stop_token& stop)
      : client_(client), reporter_(reporter), stop_(stop), reconciler_(client, settings, reporter, stop) {}

  Result<> run() {
    const auto itself = [](const Json& object) { return Strings{key_of(object)}; };
    watch({.collection = "/apis/helm.cattle.io/v1/helmcharts"}, itself);
    watch({.collection = "/apis/helm.cattle.io/v1/helmchartconfigs"}, itself);
    watch({.collection = "/apis/batch/v1/jobs", .labels = chart_label}, [](const Json& job) {
      return Strings{text_at(job, "/metadata/namespace") + '/' + job["metadata"]["labels"].value(chart_label, "")};
    });
    for (;;) look_at(TRY(next_due()));
  }

 private:
  // `charts_of` runs under the lock.
  void watch(KubeClient::Selection selection, std::function<Strings(const Json&)> charts_of) {
    selection.metadata_only = true;
    if (watches_.contains(selection.collection)) return;
    watches_[selection.collection] = std::jthread([=, this](const std::stop_token& stop) {
      // The list is read again every few minutes. Only what it has anew, or has lost, is a change.
      using Seen = std::map<std::string, std::pair<std::string, Strings>>;
      Seen seen;
      Seen listed;
      const auto on_change = [&](KubeClient::Change change, const Json& object) -> Result<> {
        const std::scoped_lock lock(mutex_);
        const std::string key = key_of(object);
        const Seen::mapped_type now{text_at(object, "/metadata/resourceVersion"), charts_of(object)};
        if (std::exchange(seen[key], now) != now) make_due(now.second);
        if (change == KubeClient::Change::listed) listed[key] = now;
        if (change == KubeClient::Change::deleted || now.second.empty()) seen.erase(key);
        return {};
      };
      const auto on_listed = [&] {
        const std::scoped_lock lock(mutex_);
        std::erase_if(seen, [&](const auto& entry) {
          return !listed.contains(entry.first) && (make_due(entry.second.second), true);
        });
        listed.clear();
      };
      const Result<> ended = catching([&] { return client_.watch(selection, on_change, stop, on_listed); });
      const std::scoped_lock lock(mutex_);
      failure_ = ended.error();
      changed_.notify_all();
    });
  }

  void watch_secrets(const std::string& space) {
    watch({.collection = fmt::format("/api/v1/namespaces/{}/secrets", space)}, [this](const Json& secret) {
      Strings charts;
      for (const auto& [chart, names] : secrets_) {
        if (has_item(names, text_at(secret, "/metadata/name"))) charts.push_back(chart);
      }
      return charts;
    });
  }

  void make_due(const Strings& charts) {
    for (const std::string& key : charts)
      due_[key] = std::min(SteadyClock::now(), due_.try_emplace(key, SteadyClock::now()).first->second);
    is_changed_ = true;
    changed_.notify_all();
  }

  Result<std::string> next_due() {
    std::unique_lock lock(mutex_);
    while (!stop_.stop_requested() && !failure_) {
      const auto first = std::ranges::min_element(due_, {}, [](const auto& entry) { return entry.second; });
      if (first != due_.end() && first->second <= SteadyClock::now()) return due_.extract(first).key();
      is_changed_ = false;
      changed_.wait_until(lock, stop_,
                          first == due_.end() ? SteadyClock::now() + 24h : SteadyClock::time_point(first->second),
                          [&] { return is_changed_ || failure_; });
    }
    return failure_ ? fail(*failure_) : interrupted();
  }

  void look_at(const std::string& key) {
    const auto outcome = catching([&] { return reconciler_.reconcile(key); });
    const std::scoped_lock lock(mutex_);
    if (outcome) {
      failing_.erase(key);
      secrets_.erase(key);
      if (!outcome->secrets.empty()) {
        secrets_[key] = outcome->secrets;
        watch_secrets(split(key, '/').front());
      }
      // A pod that fails and starts again does not change its Job.
      if (outcome->is_under_way) due_.try_emplace(key, SteadyClock::now() + 30s);
      return;
    }
    const Duration lasted = failing_[key].elapsed();
    due_.try_emplace(key, SteadyClock::now() + std::clamp<Duration>(lasted / 2, 250ms, 1min));
    if (lasted > 10s && outcome.error().kind != ErrorKind::interrupted) {
      reporter_.notice({Notice::Level::warning,
                        event::chart_failed,
                        in_context("the chart " + key, outcome).error(),
                        {},
                        Notice::Repeat::once});
    }
  }

  const KubeClient& client_;
  const Reporter& reporter_;
  const std::stop_token& stop_;
  ChartReconciler reconciler_;
  std::map<std::string, Stopwatch> failing_;

  std::mutex mutex_;  // For all below but the threads.
  std::condition_variable_any changed_;
  bool is_changed_ = false;
  std::optional<Error> failure_;
  std::map<std::string, SteadyClock::time_point> due_;
  std::map<std::string, Strings> secrets_;       // By chart.
  std::map<std::string, std::jthread> watches_;  // Last, so that they end first.
};

}  // namespace

Result<> run_helm_controller(const KubeClient& client, const JobSettings& settings, const Reporter& reporter,
                             const std::stop_token& stop) {
  return HelmController(client, settings, reporter, stop).run();
}

}  // namespace podstage
