#include <fcntl.h>

#include "base/text.h"
#include "cli/load.h"
#include "cli/settings_report.h"
#include "node/pods/pods.h"

namespace podstage {
namespace {

constexpr Option out_folder_option{.name = "--out",
                                   .value_name = "DIR",
                                   .help = "Folder for pod-manifests/ and images/; --root does not apply to it",
                                   .required = true};

// Atomic, but not synced: a preview need not outlive a crash, and the syncs would cost more than all the rest.
Result<> write_preview(const fs::path& out, const fs::path& path, const ManagedFile& file) {
  const auto existing = stat_path(path);
  if (existing && (existing->st_mode & 0777) == file.mode && read_file(path).value_or("") == file.content) return {};
  std::error_code error;
  fs::create_directories(path.parent_path(), error);
  if (error) return os_failure(error.value(), fmt::format("create {}", path.parent_path()));
  const fs::path temporary = out / fmt::format(".podstage-{}", ::getpid());
  const Fd descriptor = TRY(open_file(temporary, O_WRONLY | O_CREAT | O_EXCL, file.mode));
  const ScopeGuard discard([&] { ::unlink(temporary.c_str()); });
  TRY(write_all(descriptor.get(), file.content, path));
  if (::rename(temporary.c_str(), path.c_str()) != 0) return path_failure("write", path);
  return {};
}

// Where the node will differ, as this host lacks something or may not read it.
void note_limits(const Inputs& inputs, const PodFacts& facts) {
  const NodeConfig& config = inputs.config;
  const auto note = [](const std::string& text) { logger().info(event::none, "note: " + text); };
  if (!facts.unread.empty()) {
    note(fmt::format("FILE_HASH and the uids will differ on the node: {} cannot be read, or will be made there",
                     counted(facts.unread.size(), "mounted file")));
  }
  if (config.settings.profile != Profile::none && config.runs(Component::etcd) && !config.etcd_owner()) {
    note("etcd's pod lacks runAsUser and runAsGroup, as there is no user and group etcd here");
  }
  if (config.settings.node_name_from_metadata && inputs.stored.newest() == nullptr) {
    note("the host's name is used as the node's name, because only the service asks cloud metadata");
  }
}

Result<ExitStatus> render_to_folder(const Invocation& invocation) {
  const Inputs inputs = TRY(load_inputs(invocation));
  log_config_warnings(inputs.diagnostics);
  const PodFacts facts = TRY(gather_pod_facts(inputs.root, inputs.config));
  const StaticPods rendered = render_pods(inputs.config, facts);

  const fs::path out = invocation.value(out_folder_option);
  const auto below_out = [&](const fs::path& path) {
    return out / path.lexically_relative(inputs.config.layout().agent());
  };
  for (const fs::path& path : rendered.obsolete) TRY(remove_path(below_out(path)));
  for (const StaticPod& pod : rendered.pods) {
    for (const ManagedFile& file : {pod.manifest, pod.list}) {
      TRY(write_preview(out, below_out(file.path), file));
      fmt::print("{}\n", below_out(file.path));
    }
  }
  note_limits(inputs, facts);
  return ExitStatus::fine;
}

}  // namespace

Commands render_commands() {
  return {{.name = "render",
           .summary = "Write the static pods and their image lists to a folder, as the node will have them",
           .example = "--out /tmp/pods",
           .options = {out_folder_option},
           .run = render_to_folder}};
}

}  // namespace podstage
