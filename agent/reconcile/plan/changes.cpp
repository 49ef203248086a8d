#include "reconcile/plan/changes.h"

#include <algorithm>

#include "base/crypto.h"
#include "base/text.h"

namespace podstage {
namespace {

bool has_path(const ManagedFiles& files, const fs::path& path) {
  return std::ranges::any_of(files, [&](const ManagedFile& file) { return file.path == path; });
}

class Comparison {
 public:
  Comparison(const DesiredNode& node, const Observed& observed, const StoredState& stored)
      : node_(node), observed_(observed), stored_(stored), before_(stored.current ? &stored.current->spec : nullptr) {}

  Changes run() {
    changes_.new_spec = before_ == nullptr || stored_.trial || !before_->gives_same_node(node_.spec);
    if (before_ != nullptr) changes_.causes = causes_between(*before_, node_.spec);
    changes_.old_runtime = observed_.linked_runtime;
    if (observed_.linked_runtime != node_.config.runtime_id()) changes_.runtime = node_.config.runtime_id();
    for (const ManagedFile& file : node_.credentials.files) {
      const auto existing = observed_.find(file.path) != nullptr ? std::optional<std::string>("") : std::nullopt;
      changes_.files.push_back({.path = file.path, .before = existing, .after = "", .secret = true});
    }
    for (const Daemon& daemon : node_.spec.daemons) add_daemon(daemon);
    for (const ManagedFile& file : node_.pods.side_files) add_file(file);
    for (const fs::path& path : observed_.stale) add_removal(path);
    for (const StaticPod& pod : node_.pods.pods) add_pod(pod);
    return std::move(changes_);
  }

 private:
  bool add_file(const ManagedFile& file) {
    const Observed::File* found = observed_.find(file.path);
    if (found != nullptr && (found->content == file.content || file.rewrite == ManagedFile::Rewrite::never)) {
      return false;
    }
    changes_.files.push_back({.path = file.path, .after = file.content});
    if (found != nullptr) changes_.files.back().before = found->content;
    return true;
  }

  void add_removal(const fs::path& path) {
    const Observed::File* found = observed_.find(path);
    if (found == nullptr) return;
    changes_.files.push_back({.path = path, .before = found->content});
    if (path.parent_path() != node_.config.layout().pod_manifests()) return;
    const std::string name = path.stem();
    changes_.components.push_back({.name = name, .action = Action::stop, .causes = spec_causes(name)});
  }

  [[nodiscard]] Causes spec_causes(std::string_view component) const {
    return before_ != nullptr ? causes_for(component, *before_, node_.spec) : Causes{};
  }

  void add_daemon(const Daemon& daemon) {
    for (const ManagedFile& file : daemon.files) add_file(file);
    ComponentChange change{.name = daemon.name, .is_pod = false, .causes = spec_causes(daemon.name)};
    bool renewed = false;
    for (const fs::path& path : daemon.credentials) {
      if (!has_path(node_.credentials.files, path) || observed_.find(path) == nullptr) continue;
      change.causes.push_back({.kind = Cause::Kind::renewal, .name = path});
      renewed = true;
    }
    // A running daemon tells what it was started from. Otherwise, as under --root, the last spec does.
    const Daemon* last = before_ != nullptr ? before_->daemon(daemon.name) : nullptr;
    const bool running = observed_.running.contains(daemon.name);
    if (!running && last == nullptr) change.action = Action::start;
    const bool differs = running ? observed_.outdated.contains(daemon.name) : last == nullptr || *last != daemon;
    if (differs || renewed) changes_.components.push_back(std::move(change));
  }

  // By the record of the generation before: edited, added, removed, or back after a rollback to its saved copy.
  void add_operator_file_causes(Causes& causes, const StaticPod& pod, const Observed::File& manifest) const {
    const auto digest_in = [](const FileDigests& files, const fs::path& path) {
      const auto found = files.find(path);
      return found != files.end() ? found->second : "";
    };
    for (const auto* paths : {&pod.hashed_files, &pod.absent_files}) {
      for (const fs::path& path : *paths) {
        // A file that a new setting names is no cause of its own.
        if (!contains(manifest.content, path.native())) continue;
        const std::string before = digest_in(*before_->mounted_files, path);
        const bool is_back =
            !before.empty() && contains(manifest.content, before) && !contains(pod.manifest.content, before);
        if (is_back || before != digest_in(*node_.spec.mounted_files, path)) {
          causes.push_back({.kind = Cause::Kind::file, .name = path, .origin = Origin{path}});
        }
      }
    }
  }

  // Behind FILE_HASH: what is about to be renewed, and what others have changed since the manifest was written.
  void add_mounted_causes(Causes& causes, const StaticPod& pod, const Observed::File& manifest) const {
    const bool has_record = before_ != nullptr && before_->mounted_files;
    if (has_record) add_operator_file_causes(causes, pod, manifest);
    for (const fs::path& path : pod.hashed_files) {
      const Observed::File* file = observed_.find(path);
      if (file == nullptr || node_.pods.generates(path) || (has_record && node_.pods.operator_files.contains(path)))
        continue;
      const bool renewed = has_path(node_.credentials.files, path);
      if (!renewed && file->modified <= manifest.modified) continue;
      const bool is_leaf =
          path.extension() == ".crt" && path.native().starts_with(node_.config.layout().data_dir.native());
      causes.push_back(renewed || is_leaf ? Cause{.kind = Cause::Kind::renewal, .name = path}
                                          : Cause{.kind = Cause::Kind::file, .name = path, .origin = Origin{path}});
    }
  }

  // See step::ParkApiServer.
  void add_restart_with_etcd(const StaticPod& pod) {
    const ComponentChange* etcd = changes_.find(name_of(Component::etcd));
    if (pod.component != Component::kube_apiserver || etcd == nullptr) return;
    if (etcd->action != Action::restart || etcd->drifted) return;
    ComponentChange change{.name = pod.name, .causes = {{.kind = Cause::Kind::dependency, .name = etcd->name}}};
    change.causes.insert(change.causes.end(), etcd->causes.begin(), etcd->causes.end());
    changes_.components.push_back(std::move(change));
  }

  void add_pod(const StaticPod& pod) {
    for (const ManagedFile& file : pod.side_files) add_file(file);
    add_file(pod.list);
    const Observed::File* manifest = observed_.find(pod.manifest.path);
    if (!add_file(pod.manifest)) return add_restart_with_etcd(pod);
    ComponentChange change{.name = pod.name, .action = manifest != nullptr ? Action::restart : Action::start};
    // While a change is in progress, the manifests on disk are not yet the recorded ones.
    const auto written = stored_.state.manifests.find(pod.name);
    change.drifted = !stored_.trial && written != stored_.state.manifests.end() &&
                     (manifest == nullptr || sha256_hex(manifest->content) != written->second);
    change.causes = before_ != nullptr || manifest == nullptr ? spec_causes(pod.name)
                                                              : causes_in_manifest(node_, pod, manifest->content);
    if (manifest != nullptr) add_mounted_causes(change.causes, pod, *manifest);
    changes_.components.push_back(std::move(change));
  }

  const DesiredNode& node_;
  const Observed& observed_;
  const StoredState& stored_;
  const NodeSpec* before_;
  Changes changes_;
};

Strings changed_operator_files(const Changes& changes) {
  Strings paths;
  for (const ComponentChange& change : changes.components) {
    for (const Cause& cause : change.causes) {
      if (cause.kind == Cause::Kind::file && !change.drifted) paths.push_back(cause.name);
    }
  }
  return paths;
}

}  // namespace

std::string_view name_of(Action action) {
  constexpr std::array names{"start", "restart", "stop"};
  return names[static_cast<std::size_t>(action)];
}

const ComponentChange* Changes::find(std::string_view name) const {
  const auto found = std::ranges::find_if(components, [&](auto& one) { return one.name == name; });
  return found == components.end() ? nullptr : &*found;
}

bool Changes::has_pending_change() const { return new_spec || !changed_operator_files(*this).empty(); }

std::string Changes::summary() const {
  Strings names;
  for (const Cause& cause : causes) {
    add_once(names, cause.kind == Cause::Kind::release ? "release " + cause.value : cause.name);
  }
  for (const std::string& path : changed_operator_files(*this)) add_once(names, path);
  if (names.empty()) {
    for (const FileChange& file : files) add_once(names, file.path.filename());
  }
  return abridged(names, /*shown=*/6);
}

Strings Changes::restarts() const {
  Strings names;
  for (const ComponentChange& change : components) {
    if (change.action == Action::restart && !change.drifted) names.push_back(change.name);
  }
  return names;
}

Changes compare(const DesiredNode& node, const Observed& observed, const StoredState& stored) {
  return Comparison(node, observed, stored).run();
}

std::vector<Error> drift_of(const Changes& changes, const NodeConfig& config) {
  std::vector<Error> drift;
  for (const ComponentChange& change : changes.components) {
    if (!change.drifted) continue;
    drift.push_back({.problem = fmt::format("{}/{}.yaml was {} by someone else", config.layout().pod_manifests(),
                                            change.name, change.action == Action::start ? "removed" : "edited"),
                     .remedy = "podstage restores it at the next reload or start"});
  }
  return drift;
}

}  // namespace podstage
