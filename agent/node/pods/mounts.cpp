#include "node/pods/mounts.h"

#include <set>

#include "base/json.h"
#include "base/text.h"
#include "node/pods/document.h"
#include "node/pods/side_files.h"

namespace podstage {
namespace {

std::vector<fs::path> files_in_kubeconfig(const fs::path& path, const std::string& content) {
  const Json kubeconfig = read_document(content);
  std::vector<fs::path> files;
  for (const auto& [list, field] : {std::pair{"/clusters", "/cluster/certificate-authority"},
                                    {"/users", "/user/client-certificate"},
                                    {"/users", "/user/client-key"}}) {
    for (const Json& entry : value_at(kubeconfig, list)) {
      if (const std::string file = text_at(entry, field); !file.empty()) files.push_back(path.parent_path() / file);
    }
  }
  return files;
}

// Empty if there is none, or it goes to standard output.
fs::path audit_log(const Arguments& arguments) {
  const Argument* log = find_argument(arguments, "audit-log-path");
  return log != nullptr && log->value.starts_with('/') ? log->value : "";
}

// Whether the pod's present manifest had the kubelet create that folder.
bool was_created(const PodFacts& facts, Component component, const std::string& source) {
  const auto manifest = facts.manifests.find(component);
  if (manifest == facts.manifests.end()) return false;
  const Json volumes = value_at(read_document(manifest->second), "/spec/volumes");
  return std::ranges::any_of(volumes, [&](const Json& volume) {
    return text_at(volume, "/name").starts_with("extra-mount-") && text_at(volume, "/hostPath/path") == source &&
           text_at(volume, "/hostPath/type") == "DirectoryOrCreate";
  });
}

// What podstage or the kubelet creates must not change the type on the next run, and so restart the pod.
std::string found_type(const PodFacts& facts, Component component, const std::string& source) {
  if (facts.files.contains(source)) return "File";
  const auto found = facts.mount_types.find(source);
  if (found != facts.mount_types.end() && found->second != "Directory") return found->second;
  const std::string folder = fs::path(source) / "";
  const bool exists = found != facts.mount_types.end() || std::ranges::any_of(facts.files, [&](auto& file) {
                        return file.first.native().starts_with(folder);
                      });
  return exists && !was_created(facts, component, source) ? "Directory" : "DirectoryOrCreate";
}

// The kubelet rejects a pod with two mounts at one place. The later wins, but a file's own mount feeds FILE_HASH.
std::vector<Mount> one_for_each_place(const std::vector<Mount>& mounts) {
  const auto place_of = [](const Mount& mount) { return (fs::path(mount.destination) / "").lexically_normal(); };
  std::map<fs::path, const Mount*> winners;
  for (const Mount& mount : mounts) {
    const Mount*& winner = winners[place_of(mount)];
    if (winner == nullptr || !winner->name.starts_with("file") || mount.source != winner->destination) winner = &mount;
  }
  std::vector<Mount> kept;
  std::ranges::copy_if(mounts, std::back_inserter(kept),
                       [&](const Mount& one) { return winners[place_of(one)] == &one; });
  return kept;
}

}  // namespace

Strings named_files(const NodeConfig& config, const PodRow& row, const Arguments& arguments, const PodFacts& facts) {
  std::set<std::string> files;
  for (const Argument& argument : arguments) {
    if (!argument.value.starts_with('/')) continue;
    files.insert(argument.value);
    const auto kubeconfig = facts.files.find(argument.value);
    if (argument.name != "kubeconfig" || kubeconfig == facts.files.end()) continue;
    const bool is_to_come = kubeconfig->second.empty() && !argument.origin;
    for (const fs::path& file :
         is_to_come ? row.kubeconfig_certificates : files_in_kubeconfig(argument.value, kubeconfig->second)) {
      files.insert(file);
    }
  }
  // These change while the API server runs, which must not restart it.
  files.erase(encryption_file(config.layout()));
  files.erase(audit_log(arguments));
  return {files.begin(), files.end()};
}

std::vector<Mount> pod_mounts(const NodeConfig& config, Component component, const Arguments& arguments,
                              const PodFacts& facts) {
  const PodRow row = pod_row(config, component);
  std::vector<fs::path> directories;
  if (row.mounts_ca_directories) directories = facts.ca_directories;
  if (const fs::path log = audit_log(arguments); !log.empty()) directories.push_back(log.parent_path());
  for (const fs::path& directory : row.directories) add_once(directories, directory);

  std::vector<fs::path> files = row.certificates;
  if (row.mounts_etcd_name && config.runs(Component::etcd)) files.push_back(etcd_name_file(config.layout()));
  for (const std::string& file : named_files(config, row, arguments, facts)) {
    if (facts.files.contains(file)) files.emplace_back(file);
  }

  std::vector<Mount> mounts;
  for (std::size_t i = 0; i < directories.size(); ++i) {
    mounts.push_back({fmt::format("dir{}", i), directories[i], directories[i], "DirectoryOrCreate"});
  }
  for (std::size_t i = 0; i < files.size(); ++i) {
    const auto copy = facts.saved_copies.find(files[i]);
    mounts.push_back({fmt::format("file{}", i), copy != facts.saved_copies.end() ? copy->second : files[i], files[i],
                      "File", /*read_only=*/true});
  }
  for (const ExtraMount& extra : config.settings.of(component).extra_mounts) {
    mounts.push_back({fmt::format("extra-mount-{}", extra.position), extra.source, extra.destination,
                      extra.type.empty() ? found_type(facts, component, extra.source) : extra.type, extra.read_only});
  }
  return one_for_each_place(mounts);
}

}  // namespace podstage
