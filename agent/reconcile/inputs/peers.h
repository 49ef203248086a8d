#pragma once

#include "base/net/http.h"
#include "images/preload/importer.h"
#include "peers/containerd/cri.h"
#include "peers/etcd/client.h"
#include "peers/systemd/units.h"

namespace podstage {

// The steps of a plan that concern the other servers, or etcd's data.
class EtcdSteps {
 public:
  // No other server gets its turn while a copy of this lives.
  using Turn = std::shared_ptr<void>;
  enum class Replaces { api_server, etcd };

  virtual ~EtcdSteps() = default;
  // With no limit: until the other servers are healthy, and none of them is changing.
  [[nodiscard]] virtual Result<Turn> await_turn(const NodeConfig& config, Replaces replaces, const Reporter& reporter,
                                                const std::stop_token& stop) = 0;
  [[nodiscard]] virtual Result<> take_snapshot(const NodeConfig& config, const Reporter& reporter,
                                               const std::stop_token& stop) = 0;
};

// All that a pass talks to beyond the disk.
struct Peers {
  Clock& clock;
  Systemd* systemd;  // Null under --root, where no unit runs.
  Cri& cri;
  Http& endpoints;  // A new connection each time: the programs' health endpoints, and port 9345.
  Http& api;
  ImageImporter& images;
  EtcdDialer& etcd;
  EtcdSteps* etcd_steps;  // Null for a command that runs no plan.
};

// The real ones.
class HostPeers {
 public:
  explicit HostPeers(const Root& root) : systemd_(root.is_host() ? &host_systemd() : nullptr) {}

  [[nodiscard]] Peers get(EtcdSteps* etcd_steps = nullptr) {
    return {clock_, systemd_, containerd_cri(), endpoints_, *api_, images_, grpc_etcd(), etcd_steps};
  }

 private:
  Clock clock_;
  Systemd* systemd_;
  OneShotHttp endpoints_;
  std::unique_ptr<Http> api_ = make_persistent_http();
  ContainerdImporter images_;
};

}  // namespace podstage
