#include "node/pki/planner.h"

#include <algorithm>
#include "node/etcd/data.h"

namespace podstage {

Result<std::optional<std::string>> CredentialPlanner::read(const fs::path& path) const {
  const auto planned = std::ranges::find(plan.files, path, &ManagedFile::path);
  if (planned != plan.files.end()) return std::optional{planned->content};
  auto content = TRY(read_guarded(root, path, mib));
  if (content && content->empty()) content.reset();
  return content;
}

Result<std::string> CredentialPlanner::require(const fs::path& path) const {
  auto content = TRY(read(path));
  if (!content) return fail_at({path}, "the file is missing or empty");
  return std::move(*content);
}

Result<> CredentialPlanner::want(ManagedFile file) {
  const auto status = stat_path(root / file.path);
  const bool owned = !file.owner || (status && *file.owner == Owner{status->st_uid, status->st_gid});
  if (!owned || TRY(read(file.path)) != file.content) plan.files.push_back(std::move(file));
  return {};
}

void CredentialPlanner::want_link(const fs::path& path, const fs::path& target) {
  std::error_code not_a_link;
  const fs::path present = fs::read_symlink(root.entry(path), not_a_link);
  if (not_a_link || (path.parent_path() / present).lexically_normal() != target) plan.links.push_back({path, target});
}

void CredentialPlanner::look_again_at(WallClock::time_point time) {
  plan.next_renewal = std::min(time, plan.next_renewal.value_or(time));
}

void CredentialPlanner::watch_expiry(const fs::path& path, const Certificate& certificate, std::string remedy) {
  if (now < certificate.not_before()) {
    if (!plan.not_valid_yet)
      plan.warnings.push_back(plan.not_valid_yet.emplace(clock_error(summary_of(path, certificate), now)));
    return look_again_at(certificate.not_before());
  }
  const auto end = certificate.not_after();
  if (now < end - expiry_warning) return look_again_at(end - expiry_warning);
  const auto days_left = static_cast<std::size_t>(std::chrono::floor<std::chrono::days>(end - now).count());
  const std::string problem =
      end <= now ? fmt::format("the certificate expired at {}", format_time(end))
                 : fmt::format("the certificate expires in {}, at {}", counted(days_left, "day"), format_time(end));
  plan.warnings.push_back({Origin{path}, problem, std::move(remedy)});
  look_again_at(now + std::chrono::days{1});
}

bool CredentialPlanner::has_cluster() const { return path_exists(root / etcd_database(config.layout())); }

Result<> CredentialPlanner::refuse_if_lost(const fs::path& path) const {
  if (!has_cluster()) return {};
  return fail_at({path}, "the file is missing or empty, and a new one would not fit the cluster that etcd holds",
                 "restore it from a backup, or copy it from another server of this cluster");
}

}  // namespace podstage
