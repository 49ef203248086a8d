#pragma once

#include "base/net/http.h"
#include "images/preload/importer.h"
#include "peers/containerd/cri.h"
#include "peers/systemd/units.h"

namespace podstage {

// All that a pass talks to beyond the disk.
struct Peers {
  Clock& clock;
  Systemd* systemd;  // Null under --root, where no unit runs.
  Cri& cri;
  Http& endpoints;  // The programs' own health endpoints.
  Http& api;
  ImageImporter& images;
};

// The real ones.
class HostPeers {
 public:
  explicit HostPeers(const Root& root) : systemd_(root.is_host() ? &host_systemd() : nullptr) {}

  [[nodiscard]] Peers get() { return {clock_, systemd_, containerd_cri(), endpoints_, *api_, images_}; }

 private:
  Clock clock_;
  Systemd* systemd_;
  OneShotHttp endpoints_;
  std::unique_ptr<Http> api_ = make_persistent_http();
  ContainerdImporter images_;
};

}  // namespace podstage
