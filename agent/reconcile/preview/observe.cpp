#include "images/runtime/runtimes.h"
#include "peers/systemd/units.h"
#include "reconcile/plan/plan.h"

namespace podstage {

const Observed::File* Observed::find(const fs::path& path) const {
  const auto found = files.find(path);
  return found == files.end() ? nullptr : &found->second;
}

Result<Observed> observe(const Root& root, const DesiredNode& node) {
  Observed observed{.stale = node.pods.obsolete, .runtime = Runtimes(root, node.config.layout()).active()};
  const auto look_at = [&](const fs::path& path) {
    const auto status = stat_path(root / path);
    if (status) observed.files[path].modified = status->st_mtim.tv_sec * 1'000'000'000 + status->st_mtim.tv_nsec;
    return status && S_ISREG(status->st_mode);
  };
  const auto read = [&](const fs::path& path) -> Result<> {
    if (look_at(path)) observed.files[path].content = TRY(read_file(root / path));
    return {};
  };

  for (const ManagedFile& file : node.credentials.files) look_at(file.path);
  for (const ManagedFile& file : node.pods.side_files) TRY(read(file.path));
  for (const StaticPod& pod : node.pods.pods) {
    TRY(read(pod.manifest.path));
    TRY(read(pod.list.path));
    for (const ManagedFile& file : pod.side_files) TRY(read(file.path));
    for (const fs::path& path : pod.hashed_files) look_at(path);
  }
  for (const Daemon& daemon : node.spec.daemons) {
    for (const ManagedFile& file : daemon.files) TRY(read(file.path));
    for (const fs::path& path : TRY(stale_files(root, daemon))) observed.stale.push_back(path);
    if (!root.is_host() || TRY(unit_state(daemon.unit)).phase != UnitState::Phase::running) continue;
    observed.running.insert(daemon.name);
    if (!TRY(is_current(daemon))) observed.outdated.insert(daemon.name);
  }
  for (const fs::path& path : observed.stale) TRY(read(path));
  return observed;
}

}  // namespace podstage
