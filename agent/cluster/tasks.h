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
  ClusterTasks(Root root, Http& api, EtcdDialer& etcd, Reporter reporter);

  // Has each task begin anew, with these settings.
  void follow(const NodeConfig& config);
  // The same with the settings from before, if there were any.
  void wake();
  // For a command that is about to end: gives the tasks that long, and then tells what still waits.
  void finish(Duration limit, const std::stop_token& stop);

 private:
  struct Kind {
    enum class Place { any_node, server, etcd_member };
    enum class Needs { api, nothing };

    Result<> (*run)(const Attempt&);
    Place place = Place::server;
    Needs needs = Needs::api;

    [[nodiscard]] bool runs_on(const NodeConfig& config) const {
      return place == Place::any_node || (place == Place::server ? config.is_server() : config.runs(Component::etcd));
    }
  };
  struct Task {
    Kind kind;
    std::optional<ClusterReport> report;  // Of the present round.
    std::shared_ptr<std::set<std::string>> memory;
  };

  void work(Task& task, const std::stop_token& stop);
  void run_round(Task& task, const NodeConfig& config, std::set<std::string>& memory, const std::stop_token& round,
                 const std::stop_token& stop);
  void publish(Task& task, const ClusterReport& report, const std::stop_token& round);
  void begin_round();
  [[nodiscard]] bool nothing_waits() const;
  void tell_once(event::Id id, const std::vector<Error>& problems);
  void tell_total();

  Root root_;
  Http& api_;
  EtcdDialer& etcd_;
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
