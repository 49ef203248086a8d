#include "reconcile/apply/parking.h"

#include "base/files.h"

namespace podstage {
namespace {

fs::path running_place(const Layout& layout) { return layout.pod_manifests() / "kube-apiserver.yaml"; }
fs::path parking_place(const Layout& layout) { return layout.agent() / "kube-apiserver.yaml.parked"; }

}  // namespace

Result<> park_api_server(const Root& root, const Layout& layout) {
  return rename_synced(root.entry(running_place(layout)), root.entry(parking_place(layout)));
}

Result<> unpark_api_server(const Root& root, const Layout& layout) {
  const fs::path parked = root.entry(parking_place(layout));
  const fs::path running = root.entry(running_place(layout));
  if (!path_exists(parked)) return {};
  return path_exists(running) ? remove_path(parked) : rename_synced(parked, running);
}

}  // namespace podstage
