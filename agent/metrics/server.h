#pragma once

#include <mutex>
#include <thread>

#include "base/clock.h"
#include "base/handle.h"
#include "base/net/address.h"

namespace podstage {

// Answers GET /metrics with the text that it was last given, so no request makes the node do any work.
// It has a thread of its own, and limits the number, size and time of requests.
class MetricsServer {
 public:
  [[nodiscard]] static Result<std::unique_ptr<MetricsServer>> listen(const SocketAddress& address, std::string text);
  MetricsServer(Fd socket, std::string text);

  // From any thread.
  void publish(std::string text);

 private:
  struct Client {
    Fd socket;
    SteadyClock::time_point deadline;
    std::string request;
    std::string unsent;  // Of the answer, once the request is whole.
  };

  void run(const std::stop_token& stop);
  // False when the connection is done with.
  [[nodiscard]] bool serve(Client& client);
  [[nodiscard]] std::string answer_to(std::string_view request);

  Fd socket_;
  std::mutex mutex_;
  std::string text_;
  std::jthread thread_;
};

}  // namespace podstage
