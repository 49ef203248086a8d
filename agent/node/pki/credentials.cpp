#include "node/pki/credentials.h"

#include <algorithm>

#include "node/pki/planner.h"

namespace podstage {

Result<CredentialPlan> plan_credentials(const Root& root, const NodeConfig& config, WallClock::time_point now) {
  CredentialPlanner planner{root, config, now};
  if (config.is_server()) {
    TRY(plan_server_certificates(planner));
    TRY(plan_server_secrets(planner));
    TRY(plan_server_kubeconfigs(planner));
  } else {
    TRY(plan_worker(planner));
  }
  return std::move(planner.plan);
}

Result<> write_credentials(const Root& root, const Layout& layout, const CredentialPlan& plan) {
  for (const ManagedFile& file : plan.files) {
    // Made as a mere parent, these would be open to all.
    for (const fs::path& folder : {layout.server(), layout.tls()}) {
      if (file.path.native().starts_with((folder / "").native())) TRY(make_directories(root / folder, 0700));
    }
    TRY(ensure_file(root, file));
  }
  for (const ManagedLink& link : plan.links) {
    TRY(make_directories(root / link.path.parent_path()));
    // A relative link also holds in a copy of the folder, and under --root.
    const bool beside = link.path.parent_path() == link.target.parent_path();
    TRY(replace_symlink(root.entry(link.path), beside ? link.target.filename() : link.target));
  }
  return {};
}

Result<std::optional<CertificateSummary>> summarize_certificate(const Root& root, const fs::path& path) {
  const auto text = TRY(read_if_present(root / path, mib));
  if (!text) return std::optional<CertificateSummary>{};
  const Certificate certificate = TRY(Certificate::parse(*text, path));
  return std::optional{
      CertificateSummary{path, certificate.common_name(), certificate.is_authority(), certificate.not_after()}};
}

Result<std::vector<CertificateSummary>> list_certificates(const Root& root, const Layout& layout) {
  std::vector<fs::path> paths;
  for (const Leaf& leaf : node_leaves({}, {})) paths.push_back(layout.agent() / certificate_name(leaf.stem));
  for (const Leaf& leaf : server_leaves({}, {})) paths.push_back(layout.tls() / certificate_name(leaf.stem));
  for (const AuthorityKind& kind : authority_kinds) {
    const std::string name = certificate_name(kind.stem);
    paths.push_back(path_exists(root / (layout.tls() / name)) ? layout.tls() / name : layout.agent() / name);
  }
  std::vector<CertificateSummary> found;
  for (const fs::path& path : paths) {
    if (auto summary = TRY(summarize_certificate(root, path))) found.push_back(std::move(*summary));
  }
  std::ranges::stable_sort(found, {}, &CertificateSummary::not_after);
  return found;
}

}  // namespace podstage
