#pragma once

#include "config/host/node_config.h"
#include "node/pki/catalog.h"
#include "node/pki/credentials.h"

// What the parts of plan_credentials() share.
namespace podstage {

struct CredentialPlanner {
  const Root& root;
  const NodeConfig& config;
  WallClock::time_point now;
  CredentialPlan plan;

  // The file as it will be once the plan so far is written. An empty file counts as a missing one.
  [[nodiscard]] Result<std::optional<std::string>> read(const fs::path& path) const;
  [[nodiscard]] Result<std::string> require(const fs::path& path) const;
  // Plans the file unless the disk has this content, and the owner if one is named.
  [[nodiscard]] Result<> want(ManagedFile file);
  void want_link(const fs::path& path, const fs::path& target);
  void look_again_at(WallClock::time_point time);
  // For a certificate that podstage cannot renew.
  void watch_expiry(const fs::path& path, const Certificate& certificate, std::string remedy);

  // Whether etcd holds a cluster, whose CAs and keys must then not be made anew.
  [[nodiscard]] bool has_cluster() const;
  [[nodiscard]] Result<> refuse_if_lost(const fs::path& path) const;
};

[[nodiscard]] CertificateSummary summary_of(const fs::path& path, const Certificate& certificate);

// All that a server goes by.
[[nodiscard]] Result<Strings> server_names(const NodeConfig& config);
// An existing CA; its key must match.
[[nodiscard]] Result<Authority> read_authority(const CredentialPlanner& planner, const AuthorityKind& kind);

[[nodiscard]] Result<> plan_server_certificates(CredentialPlanner& planner);
// The service account keys, passwords, tokens and encryption files.
[[nodiscard]] Result<> plan_server_secrets(CredentialPlanner& planner);
[[nodiscard]] Result<> plan_server_kubeconfigs(CredentialPlanner& planner);
// Those in agent/, for the API server at `url`.
[[nodiscard]] Result<> plan_node_kubeconfigs(CredentialPlanner& planner, const std::string& url);
[[nodiscard]] Result<> plan_worker(CredentialPlanner& planner);

}  // namespace podstage
