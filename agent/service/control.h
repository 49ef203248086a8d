#pragma once

#include <map>

#include "base/event_loop.h"
#include "base/root.h"

// How `podstage reload`, `rollback` and `certificate rotate` reach the service: one message each way, on a socket for
// root alone.
namespace podstage {

struct ControlRequest {
  enum class Kind { reload, rollback, renew };
  Kind kind = Kind::reload;
  std::optional<int> generation;
  bool ignores_quorum = false;
};

struct ControlAnswer {
  std::string summary;
  bool changed = false;
};

// Waits for the outcome. Empty if no service listens.
[[nodiscard]] Result<std::optional<ControlAnswer>> ask_service(const Root& root, const ControlRequest& request,
                                                               const std::stop_token& stop);

[[nodiscard]] bool service_listens(const Root& root);

class ControlSocket {
 public:
  using Reply = std::function<void(const Result<ControlAnswer>&)>;
  using OnRequest = std::function<void(const ControlRequest&, Reply)>;

  // The caller holds the WriterLock, so a socket that is there already is a dead one.
  [[nodiscard]] static Result<std::unique_ptr<ControlSocket>> listen(EventLoop& loop, const Root& root,
                                                                     OnRequest on_request);
  ControlSocket(EventLoop& loop, fs::path path, Fd socket, OnRequest on_request);
  ~ControlSocket();

 private:
  void accept();
  void receive(const std::shared_ptr<Fd>& client);

  EventLoop& loop_;
  fs::path path_;
  Fd socket_;
  OnRequest on_request_;
  ReadWatch watch_;
  std::map<int, ReadWatch> silent_clients_;  // By descriptor: they have connected, and sent nothing yet.
};

}  // namespace podstage
