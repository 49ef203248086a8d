#include "cluster/tasks.h"

#include "node/pki/api_access.h"

namespace podstage {
namespace {

constexpr std::chrono::seconds normal_wait{60};

bool is_outage(const Error& error) { return !error.origin && error.transient(); }

}  // namespace

ClusterTasks::ClusterTasks(Root root, Http& api, EtcdDialer& etcd, Reporter reporter)
    : root_(std::move(root)), api_(api), etcd_(etcd), reporter_(std::move(reporter)) {
  using enum Kind::Place;
  constexpr auto nothing = Kind::Needs::nothing;
  for (const Kind& kind :
       {Kind{apply_access_rules}, Kind{define_kinds}, Kind{deploy_addons}, Kind{run_start_hooks},
        Kind{lead_controllers}, Kind{keep_node_labelled, any_node}, Kind{keep_bootstrap_data},
        Kind{keep_api_addresses, etcd_member}, Kind{finalize_nodes}, Kind{keep_members, etcd_member, nothing},
        Kind{take_scheduled_snapshots, etcd_member, nothing}, Kind{keep_snapshot_records, etcd_member}}) {
    tasks_.push_back({kind});
  }
}

void ClusterTasks::follow(const NodeConfig& config) {
  const std::scoped_lock lock(mutex_);
  config_ = config;
  for (Task& task : tasks_) task.memory = std::make_shared<std::set<std::string>>();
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
    const auto memory = task.memory;
    lock.unlock();
    std::stop_source ended;
    const std::stop_callback on_stop(stop, [&] { ended.request_stop(); });
    const std::stop_callback on_new_round(round, [&] { ended.request_stop(); });
    task.kind.runs_on(config) ? run_round(task, config, *memory, ended.get_token(), stop) : publish(task, {}, round);
    while (pause_for(std::chrono::hours(24), ended.get_token())) {
    }
  }
}

void ClusterTasks::run_round(Task& task, const NodeConfig& config, std::set<std::string>& memory,
                             const std::stop_token& round, const std::stop_token& stop) {
  const KubeClient client = config.is_server()
                                ? supervisor_api_client(api_, root_, config)
                                : api_client(api_, root_, config, config.layout().agent() / "client-kubelet");
  const EtcdAccess etcd = etcd_access(etcd_, root_, config);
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
    const Result<> attempted = catching([&] {
      return (task.kind.needs == Kind::Needs::api ? client.require_ready(round) : Result<>{}).and_then([&] {
        return task.kind.run(
            {root_, config, client, api_, etcd, reporter_, report, publish_report, round, stop, memory});
      });
    });
    if (!attempted) add_once(report.waiting, attempted.error());
    publish_report();
  } while (!report.is_complete() && pause_for(pause_after(waited.elapsed()), round));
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
    // An API server that is starting fails in one way after another.
    const auto is_same = [&](const Error& told) { return told == problem || (is_outage(told) && is_outage(problem)); };
    if (std::ranges::any_of(told_, is_same)) continue;
    told_.push_back(problem);
    reporter_.warning(id, problem);
  }
}

void ClusterTasks::tell_total() {
  std::size_t applied = 0;
  for (const Task& task : tasks_) applied += task.report ? task.report->applied.size() : 0;
  const std::string total = fmt::format("applied {} to the cluster", counted(applied, "object"));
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
