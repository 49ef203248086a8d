#pragma once

#include <thread>

#include "base/report.h"
#include "cluster/task.h"

namespace podstage {

// The node's work in the cluster: a thread for each task, for as long as this object lives. A slow or failing task
// holds up no other, and no pod. For any thread.
class ClusterTasks {
 public:
  // `api` keeps the connections for them all.
  ClusterTasks(Root root, Http& api, Reporter reporter);

  // Has each task begin anew, with these settings.
  void follow(const NodeConfig& config);
  // The same with the settings from before, if there were any.
  void wake();
  // For a command that is about to end: gives the tasks that long, and then tells what still waits.
  void finish(Duration limit, const std::stop_token& stop);

 private:
  struct Kind {
    Result<> (*run)(const Attempt&);
    bool for_workers = false;
  };
  struct Task {
    Kind kind;
    std::optional<ClusterReport> report;  // Of the present round.
  };

  void work(Task& task, const std::stop_token& stop);
  void run_round(Task& task, const NodeConfig& config, const std::stop_token& round);
  void publish(Task& task, const ClusterReport& report, const std::stop_token& round);
  void begin_round();
  [[nodiscard]] bool nothing_waits() const;
  void tell_once(event::Id id, const std::vector<Error>& problems);
  void tell_total();

  Root root_;
  Http& api_;
  Reporter reporter_;

  std::mutex mutex_;  // For all below.
  std::condition_variable_any changed_;
  std::optional<NodeConfig> config_;
  std::stop_source round_;   // Fires when the tasks are to begin anew.
  std::vector<Error> told_;  // In this round.
  std::string total_;
  std::vector<Task> tasks_;
  std::vector<std::jthread> threads_;  // Last: each reads all the tasks, so all must end first.
};

}  // namespace podstage
