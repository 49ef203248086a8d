#include "node/daemons/daemon.h"

#include <algorithm>

#include "base/crypto.h"
#include "base/json.h"
#include "images/registry/hosts.h"
#include "peers/systemd/units.h"

namespace podstage {

void to_json(Json& json, const Daemon& daemon) {
  json = {{"name", daemon.name},
          {"unit", daemon.unit},
          {"data-dir", daemon.layout.data_dir},
          {"argv", daemon.argv},
          {"credentials", daemon.credentials},
          {"environment", Json::array()},
          {"files", Json::array()},
          {"operator-files", Json::array()}};
  for (const auto& [name, value] : daemon.environment) {
    json["environment"].push_back({{"name", name}, {"value", value}});
  }
  for (const ManagedFile& file : daemon.files) {
    json["files"].push_back(
        {{"path", file.path}, {"content", file.content}, {"mode", file.mode}, {"directory-mode", file.directory_mode}});
  }
  for (const auto& [path, digest, copy] : daemon.operator_files) {
    json["operator-files"].push_back({{"path", path}, {"digest", digest}, {"copy", copy}});
  }
}

void from_json(const Json& json, Daemon& daemon) {
  daemon = {};
  json.at("name").get_to(daemon.name);
  json.at("unit").get_to(daemon.unit);
  json.at("data-dir").get_to(daemon.layout.data_dir);
  json.at("argv").get_to(daemon.argv);
  json.at("credentials").get_to(daemon.credentials);
  for (const Json& variable : json.at("environment")) {
    daemon.environment.push_back({variable.at("name"), variable.at("value")});
  }
  for (const Json& file : json.at("files")) {
    daemon.files.push_back(
        {file.at("path").get<fs::path>(), file.at("content"), file.at("mode"), file.at("directory-mode")});
  }
  for (const Json& file : json.at("operator-files")) {
    daemon.operator_files.push_back(
        {file.at("path").get<fs::path>(), file.at("digest"), file.at("copy").get<fs::path>()});
  }
}

Result<std::vector<fs::path>> stale_files(const Root& root, const Daemon& daemon) {
  if (daemon.unit == containerd_unit) return stale_hosts_folders(root, daemon.layout, daemon.files);
  if (daemon.unit != kubelet_unit) return std::vector<fs::path>{};
  const fs::path folder = kubelet_drop_ins(daemon.layout);
  std::vector<fs::path> copies = TRY(kubelet_files_below(root, folder / kubelet_config_dir_copy));
  if (path_exists(root / (folder / kubelet_config_copy))) copies.push_back(folder / kubelet_config_copy);
  std::erase_if(copies, [&](const fs::path& path) {
    return std::ranges::count(daemon.operator_files, path, &OperatorFile::copy) > 0;
  });
  return copies;
}

Result<std::vector<fs::path>> kubelet_files_below(const Root& root, const fs::path& folder) {
  std::vector<fs::path> found;
  for (const std::string& name : TRY(list_directory(root / folder))) {
    std::error_code ignored;
    if (fs::is_directory(fs::symlink_status(root.entry(folder / name), ignored))) {
      std::ranges::move(TRY(kubelet_files_below(root, folder / name)), std::back_inserter(found));
    } else if (name.ends_with(".conf")) {
      found.push_back(folder / name);
    }
  }
  return found;
}

Result<std::optional<std::string>> recorded_content(const Root& root, const Daemon& daemon, const OperatorFile& file) {
  if (auto content = read_file(root / file.path); content && sha256_hex(*content) == file.digest)
    return std::move(*content);
  return read_if_present(root / (daemon.layout.saved_files() / file.digest));
}

Result<bool> write_daemon_files(const Root& root, const Daemon& daemon) {
  bool changed = false;
  for (ManagedFile file : daemon.files) {
    if (const auto found = TRY(read_guarded(root, file.path)); found && means_the_same(file, *found))
      file.content = *found;
    changed |= TRY(ensure_file(root, file));
  }
  for (const OperatorFile& file : daemon.operator_files) {
    if (file.copy.empty()) continue;
    if (const auto content = TRY(recorded_content(root, daemon, file)))
      changed |= TRY(ensure_file(root, {file.copy, *content}));
  }
  for (const fs::path& path : TRY(stale_files(root, daemon))) {
    TRY(remove_path(root.entry(path)));
    changed = true;
  }
  return changed;
}

Result<std::string> inputs_digest(const Root& root, const Daemon& daemon) {
  Daemon at_start = daemon;
  // containerd reads hosts.toml at each pull.
  std::erase_if(at_start.files, [](const ManagedFile& file) { return file.path.filename() == "hosts.toml"; });
  Sha256 hash;
  hash.update(pretty_json(at_start));
  for (const fs::path& path : daemon.credentials) {
    hash.update(sha256_hex(TRY(read_if_present(root / path)).value_or("")));
  }
  return hash.finish();
}

Result<UnitLaunch> launch_of(const Root& root, const Daemon& daemon) {
  std::string inputs = TRY(inputs_digest(root, daemon));
  return UnitLaunch{daemon.name, daemon.unit, daemon.argv, daemon.environment, std::move(inputs)};
}

}  // namespace podstage
