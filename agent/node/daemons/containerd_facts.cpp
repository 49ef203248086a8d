#include <re2/re2.h>

#include "base/crypto.h"
#include "base/process.h"
#include "images/runtime/runtimes.h"
#include "node/daemons/daemon_facts.h"

namespace podstage {
namespace {

struct RuntimeKind {
  std::string_view name;
  std::string_view type;
  std::string_view binary;
};

constexpr std::array runtime_kinds{
    RuntimeKind{"crun", "runc.v2", "crun"},
    RuntimeKind{"nvidia", "runc.v2", "nvidia-container-runtime"},
    RuntimeKind{"nvidia-experimental", "runc.v2", "nvidia-container-runtime-experimental"},
    RuntimeKind{"nvidia-cdi", "runc.v2", "nvidia-container-runtime.cdi"},
    RuntimeKind{"lunatic", "lunatic.v1", "containerd-shim-lunatic-v1"},
    RuntimeKind{"slight", "slight.v1", "containerd-shim-slight-v1"},
    RuntimeKind{"spin", "spin.v2", "containerd-shim-spin-v2"},
    RuntimeKind{"wws", "wws.v1", "containerd-shim-wws-v1"},
    RuntimeKind{"wasmedge", "wasmedge.v1", "containerd-shim-wasmedge-v1"},
    RuntimeKind{"wasmer", "wasmer.v1", "containerd-shim-wasmer-v1"},
    RuntimeKind{"wasmtime", "wasmtime.v1", "containerd-shim-wasmtime-v1"},
};

fs::path drop_in_folder(const Layout& layout, int version) {
  return layout.containerd_etc() / (version == 3 ? "config-v3.toml.d" : "config.toml.d");
}

fs::path template_path(const Layout& layout, int version) {
  return layout.containerd_etc() / (version == 3 ? "config-v3.toml.tmpl" : "config.toml.tmpl");
}

Result<std::vector<fs::path>> drop_in_paths(const Root& root, const Layout& layout, int version) {
  std::vector<fs::path> paths;
  for (const std::string& name : TRY(list_directory(root / drop_in_folder(layout, version)))) {
    if (name.ends_with(".toml")) paths.push_back(drop_in_folder(layout, version) / name);
  }
  return paths;
}

std::string version_comment(const NodeConfig& config, int major, off_t size) {
  return fmt::format("{} for containerd {} ({}, {} bytes).\n", generated_by_podstage, major, config.runtime_id(), size);
}

// Starting the binary would be the slowest step of an unchanged pass, so `written` answers if it can.
Result<int> containerd_major(const fs::path& binary, off_t size, const NodeConfig& config, std::string_view written) {
  for (const int major : {1, 2}) {
    if (written.starts_with(version_comment(config, major, size))) return major;
  }
  TRY(require_exec_mount(binary));
  const auto cannot_tell = [&](const std::string& cause) {
    return fail(ErrorKind::system, fmt::format("cannot tell containerd's version: {}", cause),
                fmt::format("run `{} --version` to see why; to have the runtime unpacked again, remove {}",
                            config.runtime_folder() / "bin/containerd", config.runtime_folder()));
  };
  const auto answer = run_program({.argv = {binary, "--version"}});
  if (!answer) return cannot_tell(answer.error().problem);
  if (answer->status != 0) return cannot_tell(fmt::format("{} ended with status {}", binary, answer->status));
  // "containerd github.com/k3s-io/containerd v2.1.4-k3s2 <commit>"
  static const RE2 version(R"(^\S+ \S+ v?(\d+)\.)");
  int major = 0;
  if (!RE2::PartialMatch(answer->output, version, &major))
    return cannot_tell(fmt::format("{} did not name one", binary));
  return major;
}

// Until the runtime is unpacked: what the node has now, else what its drop-ins suggest, else RKE2's.
Result<int> likely_major(const Root& root, const Layout& layout, std::string_view written) {
  if (!written.empty()) return contains(written, "version = 2") ? 1 : 2;
  return TRY(drop_in_paths(root, layout, 3)).empty() && !TRY(drop_in_paths(root, layout, 2)).empty() ? 1 : 2;
}

Result<> warn_of_unread_files(const Root& root, const Layout& layout, ContainerdFacts& facts) {
  const int other = facts.version == 3 ? 2 : 3;
  std::vector<fs::path> unread = TRY(drop_in_paths(root, layout, other));
  // Files for both versions are there on purpose.
  if (!facts.drop_ins.empty()) unread.clear();
  if (!facts.config_template && path_exists(root / template_path(layout, other))) {
    unread.push_back(template_path(layout, other));
  }
  for (const fs::path& path : unread) {
    facts.warnings.push_back({Origin{path},
                              fmt::format("not read: this containerd's configuration is of version {}", facts.version),
                              fmt::format("put the settings in {}, under that version's table names",
                                          drop_in_folder(layout, facts.version))});
  }
  return {};
}

}  // namespace

std::vector<ContainerRuntime> find_container_runtimes(const Root& root, const NodeConfig& config) {
  Strings folders = config.search_path();
  folders.insert(folders.begin(), {"/usr/local/nvidia/toolkit", "/opt/kwasm/bin"});
  std::vector<ContainerRuntime> found;
  for (const RuntimeKind& kind : runtime_kinds) {
    for (const fs::path folder : folders) {
      const auto status = stat_path(root / (folder / kind.binary));
      if (!status || !S_ISREG(status->st_mode) || (status->st_mode & 0111) == 0) continue;
      found.push_back({std::string(kind.name), fmt::format("io.containerd.{}", kind.type), folder / kind.binary});
      break;
    }
  }
  return found;
}

Result<ContainerdFacts> gather_containerd_facts(const Root& root, const NodeConfig& config) {
  const Layout& layout = config.layout();
  const std::string written = TRY(read_if_present(root / containerd_config_path(layout))).value_or("");
  const fs::path binary = root / (config.runtime_folder() / "bin/containerd");
  const auto status = stat_path(binary);
  // An incomplete runtime is about to be unpacked again, so its binary is not asked.
  const bool known = status && Runtimes(root, layout).is_complete(config.runtime_id());
  const int major =
      TRY(known ? containerd_major(binary, status->st_size, config, written) : likely_major(root, layout, written));

  ContainerdFacts facts{.is_assumed = !known};
  facts.first_line =
      known ? version_comment(config, major, status->st_size) : fmt::format("{}.\n", generated_by_podstage);
  // As in RKE2, a template of version 2 alone selects that version.
  const auto has_template = [&](int version) { return path_exists(root / template_path(layout, version)); };
  facts.version = major >= 2 && (has_template(3) || !has_template(2)) ? 3 : 2;
  if (auto text = TRY(read_if_present(root / template_path(layout, facts.version), mib))) {
    facts.config_template = {template_path(layout, facts.version), std::move(*text)};
  }
  for (const fs::path& path : TRY(drop_in_paths(root, layout, facts.version))) {
    std::string text = TRY(read_file(root / path, mib));
    facts.drop_ins.push_back({path, std::move(text)});
  }
  for (const std::string name : {"blockio_config", "rdt_config"}) {
    const fs::path path = layout.containerd_etc() / (name + ".yaml");
    if (const auto text = TRY(read_if_present(root / path))) facts.classes[name + "_file"] = {path, sha256_hex(*text)};
  }
  facts.runtimes = find_container_runtimes(root, config);
  if (known) TRY(warn_of_unread_files(root, layout, facts));
  return facts;
}

}  // namespace podstage
