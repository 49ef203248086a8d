#include "service/watches.h"

#include "addons/files.h"
#include "base/crypto.h"
#include "node/pki/worker.h"

namespace podstage {
namespace {

// Long enough for an editor's renames and for a tool that writes several drop-ins.
constexpr std::chrono::milliseconds quiet_time{300};

// The operator's files that the pods mount, or would if they were there. What podstage is about to create is no news,
// and a folder that an argument names is a program's own.
std::vector<fs::path> mounted_paths(const Root& root, const DesiredNode& node) {
  std::vector<fs::path> paths;
  for (const auto& [path, digest] : node.pods.operator_files) {
    const bool is_generated = std::ranges::count(node.pods.side_files, path, &ManagedFile::path) > 0;
    if (!is_generated || path_exists(root / path)) paths.push_back(path);
  }
  for (const StaticPod& pod : node.pods.pods) {
    for (const fs::path& path : pod.absent_files) {
      const auto status = stat_path(root / path);
      if (!status || S_ISREG(status->st_mode)) add_once(paths, path);
    }
  }
  std::ranges::sort(paths);
  return paths;
}

}  // namespace

Watches::Watches(EventLoop& loop, Root root, Reporter reporter, OnEvent on_event)
    : loop_(loop),
      root_(std::move(root)),
      reporter_(std::move(reporter)),
      on_event_(std::move(on_event)),
      renewal_(loop, raising(ServiceEvent::renewal_due)),
      clock_(loop, raising(ServiceEvent::credentials_changed)) {}

void Watches::follow(ServiceEvent event, const std::vector<fs::path>& paths) {
  Group& group = groups_[event];
  if (group.paths == paths) return;
  std::vector<fs::path> own_paths;
  for (const fs::path& path : paths) own_paths.push_back(root_.entry(path));
  auto watch = PathWatch::start(
      loop_, std::move(own_paths), quiet_time,
      event == ServiceEvent::credentials_changed ? [this] { look_at_credentials(); } : raising(event), reporter_);
  if (!watch) return reporter_.warning(event::none, watch.error());  // A reload still works.
  group = {paths, std::move(*watch)};
}

void Watches::follow_inputs(const std::vector<fs::path>& paths) { follow(ServiceEvent::config_changed, paths); }

void Watches::follow_node(const DesiredNode& node) {
  const Layout& layout = node.config.layout();
  follow(ServiceEvent::mounted_file_changed, mounted_paths(root_, node));
  follow(ServiceEvent::manifest_changed, {layout.pod_manifests()});
  if (node.config.is_server()) {
    follow(ServiceEvent::objects_changed, {layout.manifests()});
  } else {
    follow(ServiceEvent::credentials_changed, {installed_credentials_path(layout)});
  }
  next_renewal_ = node.credentials.next_renewal;
  schedule_renewal();

  const std::pair places{layout.images(), node.config.runtime_socket()};
  if (image_places_ == places) return;
  auto watch =
      ImageWatch::start(loop_, root_, node.config,
                        {raising(ServiceEvent::images_due), raising(ServiceEvent::containerd_started)}, reporter_);
  if (!watch) return reporter_.warning(event::none, watch.error());
  image_watch_ = std::move(*watch);
  image_places_ = places;
}

void Watches::look_at_credentials() {
  std::string content;
  for (const fs::path& path : groups_[ServiceEvent::credentials_changed].paths)
    content += read_file(root_ / path).value_or("");
  if (const std::string digest = sha256_hex(content); std::exchange(credentials_, digest) != digest)
    on_event_(ServiceEvent::credentials_changed);
}

void Watches::schedule_renewal() { next_renewal_ ? renewal_.start_at(*next_renewal_) : renewal_.cancel(); }

void Watches::image_pass_ended(const Result<PreloadReport>& outcome) {
  if (image_watch_) image_watch_->passed(outcome);
}

}  // namespace podstage
