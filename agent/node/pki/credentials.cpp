#include "node/pki/credentials.h"

#include <algorithm>

#include "node/etcd/data.h"
#include "node/pki/planner.h"

namespace podstage {

Result<CredentialPlan> plan_credentials(const Root& root, const NodeConfig& config, WallClock::time_point now) {
  if (path_exists(root / keys_pending_marker(config.layout()))) {
    return fail_at({keys_pending_marker(config.layout())},
                   "a restore was interrupted, and the cluster's keys do not fit etcd's data yet",
                   "run the same `podstage etcd-snapshot restore` again");
  }
  CredentialPlanner planner{root, config, now};
  if (waits_to_join(root, config)) {
    planner.plan.waiting = {config.settings.origin("server"), "this server has not joined the cluster yet",
                            "podstage asks that server by itself; `podstage status` says if that fails"};
  } else if (config.is_server()) {
    TRY(plan_server_certificates(planner));
    TRY(plan_server_secrets(planner));
    TRY(plan_server_kubeconfigs(planner));
  } else {
    TRY(plan_worker(planner));
  }
  return std::move(planner.plan);
}

Result<> write_credentials(const Root& root, const Layout& layout, const CredentialPlan& plan) {
  for (const fs::path& link : plan.stale_links) TRY(remove_path(root.entry(link)));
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
  return std::optional(summary_of(path, TRY(Certificate::parse(*text, path))));
}

CertificateSummary summary_of(const fs::path& path, const Certificate& certificate) {
  return {path, certificate.common_name(), certificate.is_authority(), certificate.not_before(),
          certificate.not_after()};
}

Error clock_error(const CertificateSummary& certificate, WallClock::time_point now) {
  // The day alone, so that each retry says the same.
  return {Origin{certificate.path},
          fmt::format("the certificate is not valid before {}, but this node's clock says {}",
                      format_time(certificate.not_before), format_time(now).substr(0, std::size("yyyy-mm-dd") - 1)),
          fmt::format(
              "set the clock, for example with `timedatectl set-ntp true`, and podstage continues by itself; if "
              "the clock is right, {}",
              certificate.is_authority
                  ? "this CA was made while the clock was wrong: wait until it is valid, or create the cluster again"
                  : "reload a server, or give a worker new credentials")};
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
