#pragma once

#include <grpc/support/log.h>
#include <grpcpp/grpcpp.h>

#include <functional>

#include "base/clock.h"

// What the clients of containerd and of etcd share.
namespace podstage {

// Once and for good: gRPC would otherwise stop and start its threads with each connection.
inline void start_grpc() {
  static std::once_flag started;
  std::call_once(started, [] {
    gpr_set_log_function([](gpr_log_func_args*) {});  // Every failure also comes back as a status.
    grpc_init();
  });
}

// Cancels its call when a stop is requested.
class StoppableContext : public grpc::ClientContext {
 public:
  // Without a limit the call may last for ever.
  StoppableContext(const std::stop_token& stop, std::optional<Duration> limit)
      : on_stop_(stop, [this] { TryCancel(); }) {
    if (limit) set_deadline(WallClock::now() + *limit);
  }

 private:
  std::stop_callback<std::function<void()>> on_stop_;
};

}  // namespace podstage
