#pragma once

#include "base/event_loop.h"
#include "base/root.h"

// How `podstage reload` and `podstage rollback` reach the service: one message each way, on a socket for root alone.
namespace podstage {

struct ControlRequest {
  enum class Kind { reload, rollback };
  Kind kind = Kind::reload;
  std::optional<int> generation;
};

// Waits for the outcome. Empty if no service listens.
[[nodiscard]] Result<std::optional<std::string>> ask_service(const Root& root, const ControlRequest& request,
                                                             const std::stop_token& stop);

class ControlSocket {
 public:
  using Reply = std::function<void(const Result<std::string>&)>;
  using OnRequest = std::function<void(const ControlRequest&, Reply)>;

  // The caller holds the WriterLock, so a socket that is there already is a dead one.
  [[nodiscard]] static Result<std::unique_ptr<ControlSocket>> listen(EventLoop& loop, const Root& root,
                                                                     OnRequest on_request);
  ControlSocket(EventLoop& loop, fs::path path, Fd socket, OnRequest on_request);
  ~ControlSocket();

 private:
  void accept();

  fs::path path_;
  Fd socket_;
  OnRequest on_request_;
  ReadWatch watch_;
};

}  // namespace podstage
