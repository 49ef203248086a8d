#pragma once

#include <set>
#include <thread>

#include "join/server_join.h"
#include "reconcile/inputs/peers.h"

namespace podstage {

// From a thread of its own: joins a node, renews a worker's certificates, and compares a server's settings with the
// others'. No pass waits for it. For any thread.
class Joiner {
 public:
  // Called from that thread after each attempt.
  using OnAttempt = std::function<void(const Result<JoinChange>&)>;

  Joiner(Root root, const Peers& peers, Reporter reporter, OnAttempt on_attempt);

  // It asks a server if these settings are news to it. Those of a node that cannot join put it to rest.
  void follow(const NodeConfig& config);
  // Has it ask a server, even if no certificate is due.
  void refresh();
  // Has it see whether one is.
  void wake();

 private:
  struct Order {
    std::optional<NodeConfig> config;
    bool must_ask = false;
  };

  struct Failing {
    Stopwatch time;
    std::set<std::string> told;
  };

  void change(const std::function<void()>& edit);
  void work(const std::stop_token& stop);
  // Returns how long to wait until the next.
  [[nodiscard]] Duration attempt(const Order& order, const std::stop_token& stop);
  [[nodiscard]] Duration compare_settings(const NodeConfig& server, const std::stop_token& stop);
  void record(const Result<JoinChange>& outcome);

  Root root_;
  Peers peers_;
  Reporter reporter_;
  OnAttempt on_attempt_;
  // The thread's own two.
  std::optional<Failing> failing_;
  bool comparison_is_due_ = false;

  std::mutex mutex_;  // For the next three.
  Order order_;
  std::stop_source attempt_;  // Fires when the settings change.
  std::stop_source pause_;
  std::jthread thread_;
};

}  // namespace podstage
