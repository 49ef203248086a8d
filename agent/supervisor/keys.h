#pragma once

#include <mutex>

#include "base/net/http.h"
#include "config/host/node_config.h"
#include "node/pki/catalog.h"
#include "node/pki/token.h"
#include "transport/tls.h"

namespace podstage {

// All that the supervisor takes from the disk. It reads them once, while it is still root.
struct ClusterKeys {
  Authority client_authority;
  Authority server_authority;
  std::optional<Authority> etcd_authority;  // Empty with an external etcd.
  Passwords passwords;
  std::string own_node_password;

  [[nodiscard]] static Result<ClusterKeys> read(const Root& root, const NodeConfig& config);
};

// A certificate that the supervisor signs for itself. It exists only in memory, and is new each day, so nothing has to
// renew it or restart for it. For any thread.
class OwnCertificate {
 public:
  struct Pair {
    std::string chain;
    std::string key;
  };

  OwnCertificate(Subject subject, const Authority& authority) : subject_(std::move(subject)), authority_(authority) {}
  [[nodiscard]] Result<Pair> current();

 private:
  const Subject subject_;
  const Authority& authority_;
  std::mutex mutex_;
  Pair pair_;
  WallClock::time_point signed_at_;
};

// For port 9345.
[[nodiscard]] Result<Subject> serving_subject(const NodeConfig& config);

}  // namespace podstage
