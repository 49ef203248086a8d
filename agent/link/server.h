#pragma once

#include <set>

#include "node/daemons/helpers.h"
#include "transport/tunnel.h"

namespace podstage {

// One server, as the link sees it: the probe of its API, the tunnel to it, and the connections that are relayed to it.
class LinkedPeer : public std::enable_shared_from_this<LinkedPeer> {
 public:
  // From the best to the worst.
  enum class State { up, unknown, down };
  enum class Service { api, supervisor };

  // What all servers share.
  struct Shared {
    std::function<Result<TlsContext>()> tls;
    Tunnel::Dialler dialler;
    std::function<void()> on_change;  // Of a state.
    Reporter reporter;
  };

  LinkedPeer(const Shared& shared, HostPort api, std::uint16_t supervisor);

  void start();
  // For good.
  void retire();
  void want_tunnel(bool is_wanted);

  [[nodiscard]] State state(Service service) const { return of(service).state; }
  [[nodiscard]] std::size_t connections(Service service) const { return of(service).relayed.size(); }
  [[nodiscard]] LinkedServer status() const;

  // False if the server cannot be dialled. Otherwise it lasts as long as the connection.
  Task<bool> relay(Service service, SharedStream client);
  void cut(Service service);

 private:
  struct Port {
    HostPort address;
    State state = State::unknown;
    int failures = 0;  // In a row.
    std::string problem;
    std::set<SharedStream> relayed;
    Signal pause;
  };

  [[nodiscard]] Port& of(Service service) { return service == Service::api ? api_ : supervisor_; }
  [[nodiscard]] const Port& of(Service service) const { return service == Service::api ? api_ : supervisor_; }
  void note(Service service, const Result<>& outcome);
  Task<Result<std::shared_ptr<TlsConnection>>> connect(HostPort address);
  Task<Result<>> probe();
  Task<Result<>> run_tunnel();

  static Task<> keep_probing(std::shared_ptr<LinkedPeer> self);
  static Task<> keep_tunnel(std::shared_ptr<LinkedPeer> self);

  const Shared& shared_;
  Port api_;
  Port supervisor_;
  bool is_retired_ = false;
  bool wants_tunnel_ = true;
  std::shared_ptr<TlsConnection> probe_;
  std::shared_ptr<Tunnel> tunnel_;
};

}  // namespace podstage
