#include "cluster/tasks.h"

#include "node/pki/api_access.h"

namespace podstage {
namespace {

constexpr std::chrono::seconds normal_wait{60};

}  // namespace

ClusterTasks::ClusterTasks(Root root, Http& api, Reporter reporter)
    : root_(std::move(root)), api_(api), reporter_(std::move(reporter)) {
  for (const Kind& kind :
       {Kind{apply_access_rules}, Kind{apply_manifests}, Kind{keep_node_labelled, /*for_workers=*/true}}) {
    tasks_.push_back({kind});
  }
}

void ClusterTasks::follow(const NodeConfig& config) {
  const std::scoped_lock lock(mutex_);
  config_ = config;
  begin_round();
}

void ClusterTasks::wake() {
  const std::scoped_lock lock(mutex_);
  if (config_) begin_round();
}

void ClusterTasks::begin_round() {
  std::exchange(round_, {}).request_stop();
  told_.clear();
  for (Task& task : tasks_) task.report.reset();
  if (!threads_.empty()) return;
  for (Task& task : tasks_) threads_.emplace_back([this, &task](const std::stop_token& stop) { work(task, stop); });
}

void ClusterTasks::work(Task& task, const std::stop_token& stop) {
  while (!stop.stop_requested()) {
    std::unique_lock lock(mutex_);
    const NodeConfig config = *config_;
    const std::stop_token round = round_.get_token();
    lock.unlock();
    std::stop_source ended;
    const std::stop_callback on_stop(stop, [&] { ended.request_stop(); });
    const std::stop_callback on_new_round(round, [&] { ended.request_stop(); });
    config.is_server() || task.kind.for_workers ? run_round(task, config, ended.get_token()) : publish(task, {}, round);
    while (pause_for(std::chrono::hours(24), ended.get_token())) {
    }
  }
}

void ClusterTasks::run_round(Task& task, const NodeConfig& config, const std::stop_token& round) {
  const Layout& layout = config.layout();
  const KubeClient client = api_client(
      api_, root_, config, config.is_server() ? layout.tls() / "client-supervisor" : layout.agent() / "client-kubelet");
  ClusterReport report;
  Stopwatch waited;
  bool was_complete = false;
  const auto publish_report = [&] {
    if (std::exchange(was_complete, report.is_complete())) waited = {};
    publish(task, report, round);
    const std::scoped_lock lock(mutex_);
    if (waited.elapsed() > normal_wait && !round.stop_requested()) tell_once(event::waiting, report.waiting);
  };
  do {
    report.waiting.clear();
    report.helm_charts.clear();
    const Result<> attempted = catching([&] {
      return client.require_ready(round).and_then([&] {
        return task.kind.run({root_, config, client, report, publish_report, round});
      });
    });
    if (!attempted) add_once(report.waiting, attempted.error());
    publish_report();
  } while (
      !report.is_complete() &&
      pause_for(std::clamp<Duration>(waited.elapsed() / 30, std::chrono::milliseconds(250), std::chrono::minutes(1)),
                round));
}

void ClusterTasks::publish(Task& task, const ClusterReport& report, const std::stop_token& round) {
  const std::scoped_lock lock(mutex_);
  if (round.stop_requested()) return;
  task.report = report;
  tell_once(event::cluster_object_failed, report.failed);
  if (nothing_waits()) tell_total();
  changed_.notify_all();
}

bool ClusterTasks::nothing_waits() const {
  return std::ranges::all_of(tasks_, [](const Task& task) { return task.report && task.report->waiting.empty(); });
}

void ClusterTasks::tell_once(event::Id id, const std::vector<Error>& problems) {
  for (const Error& problem : problems) {
    if (has_item(told_, problem)) continue;
    told_.push_back(problem);
    reporter_.warning(id, problem);
  }
}

void ClusterTasks::tell_total() {
  std::size_t applied = 0;
  std::size_t charts = 0;
  for (const Task& task : tasks_) {
    applied += task.report ? task.report->applied.size() : 0;
    charts += task.report ? task.report->helm_charts.size() : 0;
  }
  std::string total = fmt::format("applied {} to the cluster", counted(applied, "object"));
  if (charts > 0) total += fmt::format("; waiting for a Helm controller: {}", counted(charts, "HelmChart"));
  if (std::exchange(total_, total) != total) reporter_.info(event::cluster_objects_applied, total);
}

void ClusterTasks::finish(Duration limit, const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  if (!config_ || changed_.wait_for(lock, stop, limit, [&] { return nothing_waits(); })) return;
  for (const Task& task : tasks_) {
    if (task.report) tell_once(event::waiting, task.report->waiting);
  }
  tell_total();
}

}  // namespace podstage
