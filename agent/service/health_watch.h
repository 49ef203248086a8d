#pragma once

#include <condition_variable>
#include <thread>

#include "metrics/server.h"
#include "reconcile/inputs/inputs.h"
#include "service/health_teller.h"

namespace podstage {

// Looks at the node's health again and again, on a thread of its own, and keeps the metrics fresh. For any thread.
class HealthWatch {
 public:
  // While a pass brings the node up or changes it, the pass itself tells what fails.
  enum class Mode { silent, telling };

  // The reporter's progress is the node's health, and empty while that is good.
  HealthWatch(InputSources sources, const Peers& peers, Duration interval, Reporter reporter);

  void fall_silent();
  // Something may have changed: reads the node's settings again, and looks at once.
  void refresh(Mode mode);

 private:
  struct Order {
    Mode mode = Mode::silent;
    unsigned serial = 0;  // Counts the refreshes.
    unsigned passes = 0;  // Counts those that may have restarted a program.
  };

  void run(const std::stop_token& stop);
  [[nodiscard]] Order order();
  [[nodiscard]] Result<> look(const Order& order, const std::stop_token& stop);
  [[nodiscard]] Result<> serve_metrics(const NodeHealth& health, const std::stop_token& stop);

  const InputSources sources_;
  const Peers peers_;
  const Duration interval_;
  const Reporter reporter_;

  std::mutex mutex_;
  std::condition_variable_any changed_;
  Order order_;

  // The thread's own.
  Order followed_;
  std::optional<HealthSubject> subject_;
  HealthTeller teller_;
  std::optional<SocketAddress> address_;
  std::unique_ptr<MetricsServer> server_;
  std::jthread thread_;
};

}  // namespace podstage
