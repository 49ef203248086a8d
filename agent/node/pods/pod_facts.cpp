#include <unistd.h>

#include <algorithm>

#include "base/crypto.h"
#include "node/pods/mounts.h"
#include "node/pods/pod_arguments.h"
#include "node/pods/side_files.h"

namespace podstage {
namespace {

class FileGatherer {
 public:
  FileGatherer(const Root& root, const ManagedFiles& about_to_be_written, PodFacts& facts)
      : root_(root), about_to_be_written_(about_to_be_written), facts_(facts) {}

  // Only a regular file counts, unless podstage is `sure_to_create` it.
  Result<> add(const fs::path& path, bool sure_to_create = false) {
    if (facts_.files.contains(path)) return {};
    const fs::path real = TRY(root_.guarded(path));
    const auto status = stat_path(real);
    const auto coming = std::ranges::find(about_to_be_written_, path, &ManagedFile::path);
    const bool is_file = status && S_ISREG(status->st_mode);
    if (coming != about_to_be_written_.end() && (!status || coming->rewrite != ManagedFile::Rewrite::never)) {
      facts_.files[path] = coming->content;
    } else if (is_file && ::access(real.c_str(), R_OK) == 0) {
      facts_.files[path] = TRY(read_guarded(root_, path)).value_or("");
    } else if (is_file || sure_to_create) {
      facts_.files[path] = "";
      facts_.unread.push_back(path);
    }
    return {};
  }

 private:
  const Root& root_;
  const ManagedFiles& about_to_be_written_;
  PodFacts& facts_;
};

bool names_own_credential(const Argument& argument) {
  const std::string& path = argument.value;
  return argument.key == "data-dir" &&
         (path.ends_with(".crt") || path.ends_with(".key") || path.ends_with(".kubeconfig"));
}

Result<> gather_mounts(const Root& root, const NodeConfig& config, Component component, FileGatherer& files,
                       PodFacts& facts) {
  const PodRow row = pod_row(config, component);
  const Arguments arguments = pod_arguments(config, component);
  for (const fs::path& path : row.certificates) TRY(files.add(path, /*sure_to_create=*/true));
  for (const fs::path& path : row.kubeconfig_certificates) TRY(files.add(path, /*sure_to_create=*/true));
  for (const Argument& argument : arguments) {
    if (names_own_credential(argument) || argument.name == "kubeconfig") {
      TRY(files.add(argument.value, names_own_credential(argument)));
    }
  }
  for (const std::string& path : named_files(config, row, arguments, facts)) TRY(files.add(path));

  for (const ExtraMount& mount : config.settings.of(component).extra_mounts) {
    if (const auto status = stat_path(root / mount.source)) {
      facts.mount_types[mount.source] = S_ISSOCK(status->st_mode)  ? "Socket"
                                        : S_ISDIR(status->st_mode) ? "Directory"
                                                                   : "File";
    }
  }
  return {};
}

}  // namespace

Result<PodFacts> gather_pod_facts(const Root& root, const NodeConfig& config, const ManagedFiles& about_to_be_written) {
  PodFacts facts{.etcd_has_data = has_etcd_log(root, config.layout()), .roster = read_roster(root, config.layout())};
  for (const char* folder : {"/etc/ssl/certs", "/etc/pki/tls/certs", "/etc/ca-certificates",
                             "/usr/local/share/ca-certificates", "/usr/share/ca-certificates"}) {
    if (path_exists(root / folder)) facts.ca_directories.emplace_back(folder);
  }
  FileGatherer files(root, about_to_be_written, facts);
  for (const SideFile& side : side_files(config, facts)) TRY(files.add(side.file.path));
  for (const Component component : config.components()) {
    TRY(gather_mounts(root, config, component, files, facts));
    const fs::path manifest = root / manifest_path(config.layout(), component);
    if (::access(manifest.c_str(), R_OK) == 0) facts.manifests[component] = TRY(read_file(manifest));
  }
  return facts;
}

Result<> use_recorded_files(const Root& root, const NodeConfig& config, const FileDigests& recorded, PodFacts& facts) {
  const std::vector<SideFile> generated = side_files(config, facts);
  std::erase_if(facts.files, [&](const auto& file) {
    return is_operator_file(config.layout(), generated, file.first) && !recorded.contains(file.first);
  });
  for (const auto& [path, digest] : recorded) {
    if (const auto now = facts.files.find(path); now != facts.files.end() && sha256_hex(now->second) == digest)
      continue;
    const fs::path copy = config.layout().saved_files() / digest;
    if (auto content = TRY(read_if_present(root / copy))) {
      facts.files[path] = std::move(*content);
      facts.saved_copies[path] = copy;
    }
  }
  return {};
}

}  // namespace podstage
