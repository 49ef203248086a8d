#pragma once

#include <variant>

#include "peers/etcd/client.h"
#include "supervisor/cluster_view.h"
#include "supervisor/keys.h"
#include "transport/request.h"

// Who may ask for what on port 9345. Only answer() waits, and nothing here changes anything.
namespace podstage {

namespace route {

struct Refusal {
  int status = 0;
  std::string message;  // It quotes nothing of the request but a valid node name.

  [[nodiscard]] Reply reply() const;
};

// To be signed once the node's password has been checked.
struct KubeletCertificate {
  std::string node;
  std::string password;
  Leaf leaf;
  PublicKey key;
};

// For a server that joins. etcd has both answers.
struct AskEtcd {
  enum class Topic { members, bootstrap_data };
  Topic topic = Topic::members;
};

struct OpenTunnel {
  std::string node;
};

struct Connect {
  HostPort target;
};

}  // namespace route

using Decision =
    std::variant<Reply, route::Refusal, route::KubeletCertificate, route::AskEtcd, route::OpenTunnel, route::Connect>;

struct Routes {
  const NodeConfig& config;
  const ClusterKeys& keys;
  const ClusterView& cluster;

  [[nodiscard]] Decision decide(const IncomingRequest& request, WallClock::time_point now) const;
  [[nodiscard]] Result<Reply> answer(const route::AskEtcd& question, EtcdDialer& etcd) const;
  [[nodiscard]] Reply signed_reply(const Leaf& leaf, const PublicKey& key, WallClock::time_point now) const;
};

}  // namespace podstage
