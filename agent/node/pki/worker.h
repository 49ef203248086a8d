#pragma once

#include <map>

#include "node/pki/credentials.h"

// The one file that makes a worker part of a cluster. A join by token writes it, or `credentials install`.
namespace podstage {

// Keys and values as flags would give them; a list key comes once for each item.
using ClusterSettings = std::vector<std::pair<std::string, std::string>>;

struct WorkerCredentials {
  std::string node;
  ClusterSettings settings;
  std::map<std::string, std::string> files;  // PEM text by its name in <data-dir>/agent. Never a CA's key.
  std::string api_certificate;               // The issuing server's, for check_server_host(). Empty after a join.
  WallClock::time_point end;                 // Of its four certificates.
};

struct WorkerRequest {
  std::string node;
  Strings addresses;
};

// On a server, podstage's or RKE2's. Writes nothing. Fails on a name that no other node could have.
[[nodiscard]] Result<WorkerCredentials> issue_worker_credentials(const Root& root, const NodeConfig& server,
                                                                 const WorkerRequest& request,
                                                                 WallClock::time_point now);

// Fails if a worker that dials `host` would not accept the API server's certificate.
[[nodiscard]] Result<> check_server_host(const WorkerCredentials& credentials, const std::string& host);

[[nodiscard]] std::string encode(const WorkerCredentials& credentials);
// Also checks that each key matches its certificate and each certificate its CA. `name` is for messages.
[[nodiscard]] Result<WorkerCredentials> decode_worker_credentials(std::string_view text, const std::string& name);

// Where `credentials install` keeps the file. A running worker watches this path and no other.
[[nodiscard]] fs::path installed_credentials_path(const Layout& layout);
// The worker's certificates and kubeconfigs, then that file. Fails if they are another node's, or have expired.
[[nodiscard]] Result<CredentialPlan> plan_installation(const Root& root, const NodeConfig& worker,
                                                       const WorkerCredentials& credentials, WallClock::time_point now);
// What a worker takes from its cluster, whatever its own files say. Empty until credentials are installed.
[[nodiscard]] Result<ClusterSettings> read_cluster_settings(const Root& root, const Layout& layout);

}  // namespace podstage
