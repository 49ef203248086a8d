#pragma once

#include "config/host/node_config.h"
#include "node/pki/x509.h"
#include "peers/etcd/client.h"
#include "peers/kubernetes/client.h"

namespace podstage {

// This node's way to the API, as the user of one certificate. `stem` is a node path without ".crt" or ".key".
[[nodiscard]] KubeClient api_client(Http& http, const Root& root, const NodeConfig& config, const fs::path& stem);
// A server's, with all rights.
[[nodiscard]] KubeClient supervisor_api_client(Http& http, const Root& root, const NodeConfig& config);
struct ApiAccess {
  std::string url;
  HttpTls tls;  // As text.
};
// The current context of a kubeconfig, whose user must have a certificate. `path` is this process's own.
[[nodiscard]] Result<ApiAccess> read_kubeconfig(const fs::path& path, const Root& root = {});

// A server's ways to etcd.
struct EtcdAccess {
  EtcdDialer& dialer;
  HttpTls tls;
  std::shared_ptr<EtcdClient> own;  // To its own member, or to the first of `datastore-endpoint`.

  [[nodiscard]] std::shared_ptr<EtcdClient> of(const EtcdMember& member) const;
};

[[nodiscard]] EtcdAccess etcd_access(EtcdDialer& dialer, const Root& root, const NodeConfig& config);
// For a process that has no etcd/client.crt, and so signs a certificate for itself.
[[nodiscard]] Result<EtcdAccess> etcd_access(EtcdDialer& dialer, const NodeConfig& config,
                                             const Authority& etcd_authority);

}  // namespace podstage
