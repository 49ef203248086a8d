#include <algorithm>

#include "base/crypto.h"
#include "base/text.h"
#include "node/daemons/daemon_facts.h"

namespace podstage {
namespace {

// A pod cannot reach a resolver on the host's loopback.
bool suits_pods(const Root& root, const fs::path& resolv_conf) {
  const auto text = read_file(root / resolv_conf);
  bool has_server = false;
  for (std::string line : split_lines(text.value_or(""))) {
    std::ranges::replace(line, '\t', ' ');
    const auto words = cut(trim(line), ' ');
    if (!words || words->first != "nameserver") continue;
    const auto address = parse_address(split(trim(words->second), ' ').front());
    // Some clouds answer DNS on their metadata address.
    if (!address || !(address->is_global_unicast() || address->text() == "169.254.169.254")) return false;
    has_server = true;
  }
  return has_server;
}

fs::path resolv_conf_for_pods(const Root& root, const Settings& settings) {
  if (!settings.resolv_conf.empty()) return settings.resolv_conf;
  for (const char* path : {"/etc/resolv.conf", "/run/systemd/resolve/resolv.conf"}) {
    if (suits_pods(root, path)) return path;
  }
  return {};
}

// Copies in the drop-in folder override RKE2's defaults there, which the flags themselves would not.
Result<std::vector<OperatorFile>> files_named_by_arguments(const Root& root, const NodeConfig& config) {
  const fs::path folder = kubelet_drop_ins(config.layout());
  std::vector<OperatorFile> files;
  for (const std::string_view name : {"config", "config-dir"}) {
    const Argument* argument = find_argument(config.settings.kubelet_arguments, name);
    if (argument == nullptr || argument->value.empty()) continue;
    const fs::path source = (fs::path("/") / argument->value).lexically_normal();
    if (source / "" == folder / "") continue;
    if (!path_exists(root / source)) {
      return fail({argument->origin, fmt::format("kubelet-arg: {} names {}, which does not exist", name, source),
                   "create it, or remove the argument"});
    }
    if (name == "config") {
      files.push_back({.path = source, .copy = folder / kubelet_config_copy});
      continue;
    }
    for (const fs::path& path : TRY(kubelet_files_below(root, source))) {
      files.push_back({.path = path, .copy = folder / kubelet_config_dir_copy / path.lexically_relative(source)});
    }
  }
  return files;
}

}  // namespace

Result<std::vector<OperatorFile>> kubelet_setting_files(const Root& root, const NodeConfig& config) {
  std::vector<OperatorFile> files = TRY(files_named_by_arguments(root, config));
  const fs::path folder = kubelet_drop_ins(config.layout());
  for (const fs::path& path : TRY(kubelet_files_below(root, folder))) {
    const std::string top = *path.lexically_relative(folder).begin();
    if (path == kubelet_defaults_path(config.layout()) || top == kubelet_config_copy ||
        top == kubelet_config_dir_copy) {
      continue;
    }
    files.push_back({path});
  }
  return files;
}

Result<KubeletFacts> gather_kubelet_facts(const Root& root, const NodeConfig& config) {
  const Settings& settings = config.settings;
  KubeletFacts facts;
  facts.resolv_conf = resolv_conf_for_pods(root, settings);
  facts.operator_files = TRY(kubelet_setting_files(root, config));
  for (OperatorFile& file : facts.operator_files) file.digest = sha256_hex(TRY(read_file(root / file.path, mib)));

  const fs::path& provider = settings.image_credential_provider_config;
  facts.has_credential_provider =
      path_exists(root / settings.image_credential_provider_bin_dir) && path_exists(root / provider);
  // Newer kubelets also take a folder there.
  if (const auto text = read_file(root / provider, mib); text && facts.has_credential_provider) {
    facts.operator_files.push_back({provider, sha256_hex(*text)});
  }
  return facts;
}

}  // namespace podstage
