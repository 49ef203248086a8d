#include "service/watches.h"

#include "base/log.h"
#include "cluster/objects.h"
#include "node/pki/worker.h"

namespace podstage {
namespace {

// Long enough for an editor's renames and for a tool that writes several drop-ins.
constexpr std::chrono::milliseconds quiet_time{300};

// What the pods mount and podstage does not write.
std::vector<fs::path> mounted_operator_files(const DesiredNode& node) {
  std::vector<fs::path> paths;
  for (const StaticPod& pod : node.pods.pods) {
    for (const fs::path& path : pod.hashed_files) {
      const bool is_data = path.native().starts_with(node.config.layout().data_dir.native());
      if (!is_data && !node.pods.generates(path)) paths.push_back(path);
    }
  }
  return paths;
}

}  // namespace

Watches::Watches(EventLoop& loop, Root root, Callbacks callbacks)
    : loop_(loop), root_(std::move(root)), callbacks_(std::move(callbacks)), renewal_(loop, callbacks_.on_upkeep) {}

void Watches::follow(Group& group, const std::vector<fs::path>& paths, const Callback& on_change) {
  if (group.paths == paths) return;
  std::vector<fs::path> own_paths;
  own_paths.reserve(paths.size());
  for (const fs::path& path : paths) own_paths.push_back(root_.entry(path));
  auto watch = PathWatch::start(loop_, std::move(own_paths), quiet_time, on_change);
  if (!watch) return log::warning(event::none, watch.error());  // A reload still works.
  group = {paths, std::move(*watch)};
}

void Watches::follow_inputs(const std::vector<fs::path>& paths) { follow(inputs_, paths, callbacks_.on_inputs); }

void Watches::follow_node(const DesiredNode& node) {
  const Layout& layout = node.config.layout();
  follow(mounted_, mounted_operator_files(node), callbacks_.on_manifests);
  follow(manifests_, {layout.pod_manifests()}, callbacks_.on_manifests);
  follow(upkeep_, {node.config.is_server() ? manifests_folder(layout) : installed_credentials_path(layout)},
         callbacks_.on_upkeep);
  node.credentials.next_renewal ? renewal_.start_at(*node.credentials.next_renewal) : renewal_.cancel();

  const std::pair wanted{layout.images(), node.config.runtime_socket()};
  if (kept_ == wanted) return;
  auto keeper = ImageWatch::start(loop_, root_, node.config, callbacks_.on_images);
  if (!keeper) return log::warning(event::none, keeper.error());
  image_watch_ = std::move(*keeper);
  kept_ = wanted;
}

void Watches::image_pass_ended(const Result<PreloadReport>& outcome) {
  if (image_watch_) image_watch_->passed(outcome);
}

}  // namespace podstage
