#include <re2/re2.h>
#include <toml++/toml.h>

#include <algorithm>
#include <sstream>

#include "base/crypto.h"
#include "base/text.h"
#include "images/registry/hosts.h"
#include "node/daemons/daemon_facts.h"
#include "peers/systemd/units.h"

namespace podstage {
namespace {

// The table at a path of keys, made if need be.
toml::table& table_at(toml::table& top, std::initializer_list<std::string_view> keys) {
  toml::table* table = &top;
  for (const std::string_view key : keys) table = table->emplace<toml::table>(key).first->second.as_table();
  return *table;
}

// Version 3 splits the one CRI plugin of version 2.
std::string_view cri_plugin(int version, std::string_view in_version_3) {
  return version == 3 ? in_version_3 : "io.containerd.grpc.v1.cri";
}
std::string_view images_plugin(int version) { return cri_plugin(version, "io.containerd.cri.v1.images"); }
std::string_view runtime_plugin(int version) { return cri_plugin(version, "io.containerd.cri.v1.runtime"); }

void add_runtime(toml::table& containerd, const ContainerRuntime& runtime, bool systemd_driver) {
  table_at(containerd, {"runtimes", runtime.name}).insert("runtime_type", runtime.type);
  toml::table& options = table_at(containerd, {"runtimes", runtime.name, "options"});
  options.insert("SystemdCgroup", systemd_driver);
  if (!runtime.binary.empty()) options.insert("BinaryName", runtime.binary.native());
}

std::string toml_text(const toml::table& top) {
  std::ostringstream text;
  text << toml::toml_formatter(top, toml::format_flags::allow_unicode_strings) << '\n';
  return text.str();
}

void add_runtime_settings(toml::table& plugins, const NodeConfig& config, const CgroupFacts& cgroups,
                          const ContainerdFacts& facts) {
  toml::table& plugin = table_at(plugins, {runtime_plugin(facts.version)});
  plugin.insert("enable_selinux", config.settings.selinux);
  plugin.insert("enable_unprivileged_ports", true);
  plugin.insert("enable_unprivileged_icmp", true);
  plugin.insert("device_ownership_from_security_context", config.settings.nonroot_devices);
  if (cgroups.in_user_namespace) {
    plugin.insert("disable_apparmor", true);
    plugin.insert("restrict_oom_score_adj", true);
    if (facts.version == 3) table_at(plugins, {"io.containerd.nri.v1.nri"}).insert("disable", true);
  }
  toml::table& containerd = table_at(plugin, {"containerd"});
  if (const std::string& name = config.settings.default_runtime; !name.empty()) {
    containerd.insert("default_runtime_name", name);
  }
  add_runtime(containerd, {"runc", "io.containerd.runc.v2"}, cgroups.systemd_driver);
  for (const ContainerRuntime& runtime : facts.runtimes) add_runtime(containerd, runtime, cgroups.systemd_driver);
  // Windows nodes of the same cluster use this name.
  table_at(containerd, {"runtimes", "runhcs-wcow-process"}).insert("runtime_type", "io.containerd.runhcs.v1");
}

void add_image_settings(toml::table& plugins, const NodeConfig& config, int version, const Registries& registries) {
  toml::table& plugin = table_at(plugins, {images_plugin(version)});
  const std::string& snapshotter = config.settings.snapshotter;
  toml::table& snapshots = version == 3 ? plugin : table_at(plugin, {"containerd"});
  snapshots.insert("snapshotter", snapshotter);
  snapshots.insert("disable_snapshot_annotations", snapshotter != "stargz" && snapshotter != "nix");
  if (version == 3) {
    plugin.insert("use_local_image_pull", true);
    table_at(plugin, {"pinned_images"}).insert("sandbox", config.pause_image().qualified());
  } else {
    plugin.insert("sandbox_image", config.pause_image().qualified());
  }
  table_at(plugin, {"registry"}).insert("config_path", hosts_directory(config.layout()).native());
  for (const auto& [host, fields] : containerd_credentials(registries)) {
    for (const auto& [key, value] : fields) table_at(plugin, {"registry", "configs", host, "auth"}).insert(key, value);
  }
}

toml::table base_config(const NodeConfig& config, const CgroupFacts& cgroups, const ContainerdFacts& facts,
                        const Registries& registries) {
  const std::string root = config.layout().containerd_root();
  toml::table top{{"version", facts.version}, {"root", root}, {"state", containerd_state}};
  table_at(top, {"grpc"}).insert("address", containerd_socket);
  toml::table& plugins = table_at(top, {"plugins"});
  table_at(plugins, {"io.containerd.internal.v1.opt"}).insert("path", root);
  table_at(plugins, {"io.containerd.grpc.v1.cri"}).insert("stream_server_address", "127.0.0.1");
  table_at(plugins, {"io.containerd.grpc.v1.cri"}).insert("stream_server_port", "10010");
  for (const auto& [key, file] : facts.classes) {
    table_at(plugins, {"io.containerd.service.v1.tasks-service"}).insert(key, file.path.native());
  }
  add_runtime_settings(plugins, config, cgroups, facts);
  add_image_settings(plugins, config, facts.version, registries);
  return top;
}

// containerd 1's own `imports` would replace a plugin's whole table.
void merge_tables(toml::table& into, const toml::table& from) {
  for (const auto& [key, value] : from) {
    toml::table* below = into[key.str()].as_table();
    if (below != nullptr && value.is_table()) {
      merge_tables(*below, *value.as_table());
    } else {
      value.visit([&, &key = key](const auto& typed) { into.insert_or_assign(key.str(), typed); });
    }
  }
}

Result<toml::table> parse_toml(const TextFile& file) {
  // The parser limits nested values, but would follow a.b.c... until the stack ends.
  constexpr int most_dots = 500;
  int number = 0;
  for (const std::string& line : split_lines(file.text)) {
    ++number;
    if (std::ranges::count(line, '.') > most_dots) {
      return fail_at({file.path, number}, fmt::format("the line has more than the limit of {} dots", most_dots));
    }
  }
  try {
    return toml::parse(file.text);
  } catch (const toml::parse_error& error) {
    return fail_at({file.path, static_cast<int>(error.source().begin.line)},
                   fmt::format("not valid TOML: {}", error.description()), "correct the file, or move it away");
  }
}

Result<> merge_file(toml::table& into, const TextFile& file, int version) {
  toml::table addition = TRY(parse_toml(file));
  if (const toml::node* stated = addition.get("version"); stated != nullptr && stated->value_or(0) != version) {
    // Only containerd 2 knows how to move the older table names to its own.
    if (stated->value_or(0) == 2 && file.path.extension() == ".toml") {
      if (auto* imports = into.emplace<toml::array>("imports").first->second.as_array()) {
        imports->push_back(file.path.native());
      }
      return {};
    }
    return fail_at({file.path, static_cast<int>(stated->source().begin.line)},
                   fmt::format("this containerd's configuration is of version {}", version),
                   "remove the line, and use that version's table names");
  }
  merge_tables(into, addition);
  return {};
}

// The TOML that a template adds to RKE2's base, on its own lines.
Result<TextFile> template_additions(TextFile file) {
  static const RE2 base(R"(\{\{-?[ \t]*template[ \t]+"base"[ \t]+\.[ \t]*-?\}\})");
  static const RE2 comment(R"(\{\{(- )?/\*.*?\*/( -)?\}\})");
  const bool extends_base = RE2::Replace(&file.text, base, "");
  RE2::GlobalReplace(&file.text, comment, "");
  const std::size_t action = file.text.find("{{");
  if (extends_base && action == std::string::npos) return file;
  const int line = action == std::string::npos ? 0 : static_cast<int>(split(file.text.substr(0, action), '\n').size());
  return fail_at({file.path, line}, R"(podstage honours only a template of {{ template "base" . }} and plain TOML)",
                 fmt::format("put the keys that differ from the default in {}.d/50-local.toml, and remove the template",
                             file.path.parent_path() / file.path.stem()));
}

Result<> check_default_runtime(const toml::table& top, const Settings& settings, int version) {
  const auto* runtimes = top["plugins"][runtime_plugin(version)]["containerd"]["runtimes"].as_table();
  if (settings.default_runtime.empty() || runtimes == nullptr || runtimes->contains(settings.default_runtime)) {
    return {};
  }
  Strings names;
  for (const auto& [name, runtime] : *runtimes) names.emplace_back(name.str());
  return fail(
      {settings.origin("default-runtime"),
       fmt::format("default-runtime: \"{}\" was not found; there are {}", settings.default_runtime, join(names, ", ")),
       "install that runtime's binary, or define it in a containerd drop-in"});
}

// CONTAINERD_X becomes X, and wins.
void add_containerd_variables(Daemon& daemon, const Environment& environment) {
  constexpr std::string_view prefix = "CONTAINERD_";
  for (const auto& [name, value] : environment) {
    if (!name.starts_with(prefix) || name == prefix) continue;
    const std::string own_name = name.substr(prefix.size());
    if (own_name == "LOG_LEVEL") {
      if (!value.empty()) daemon.argv.insert(daemon.argv.end(), {"--log-level", value});
      continue;
    }
    daemon.environment = overlay(std::move(daemon.environment), {{own_name, value}});
  }
  // The order in which a caller has them must not restart containerd.
  std::ranges::stable_sort(daemon.environment, {}, &Variable::name);
}

}  // namespace

Result<Daemon> render_containerd(const NodeConfig& config, const CgroupFacts& cgroups, const ContainerdFacts& facts,
                                 const Registries& registries, const Environment& environment) {
  const Layout& layout = config.layout();
  toml::table top = base_config(config, cgroups, facts, registries);
  if (facts.extended_template) TRY(merge_file(top, TRY(template_additions(*facts.extended_template)), facts.version));
  for (const TextFile& file : facts.drop_ins) TRY(merge_file(top, file, facts.version));
  TRY(check_default_runtime(top, config.settings, facts.version));

  const std::string text = fmt::format("{}# Do not edit: put *.toml files in {} instead.\n{}", facts.first_line,
                                       facts.version == 3 ? "config-v3.toml.d" : "config.toml.d", toml_text(top));

  Daemon daemon{.name = "containerd",
                .unit = std::string(containerd_unit),
                .layout = layout,
                .argv = {config.runtime_folder() / "bin/containerd", "-c", containerd_config_path(layout)},
                .environment = daemon_environment(config),
                .files = {{containerd_config_path(layout), text}}};
  add_containerd_variables(daemon, environment);
  for (ManagedFile& file : hosts_files(registries, layout, config.settings.disable_default_registry_endpoint)) {
    daemon.files.push_back(std::move(file));
  }
  for (const auto& [key, file] : facts.classes) daemon.operator_files.push_back(file);
  for (const TextFile& file : facts.drop_ins) daemon.operator_files.push_back({file.path, sha256_hex(file.text)});
  return daemon;
}

Result<Strings> add_container_runtimes(Daemon& containerd, const std::vector<ContainerRuntime>& runtimes) {
  ManagedFile& file = containerd.files.at(0);
  toml::table top = TRY(parse_toml({file.path, file.content}));
  toml::table* table = top["plugins"][runtime_plugin(top["version"].value_or(0))]["containerd"].as_table();
  Strings added;
  if (table == nullptr || !(*table)["runtimes"].is_table()) return added;
  for (const ContainerRuntime& runtime : runtimes) {
    if ((*table)["runtimes"][runtime.name]) continue;
    add_runtime(*table, runtime, (*table)["runtimes"]["runc"]["options"]["SystemdCgroup"].value_or(false));
    added.push_back(runtime.name);
  }
  const Strings lines = split_lines(file.content);  // The first two are comments.
  if (!added.empty()) file.content = fmt::format("{}\n{}\n{}", lines.at(0), lines.at(1), toml_text(top));
  return added;
}

bool same_registry_credentials(const Daemon& one, const Daemon& other) {
  const auto credentials_of = [](const Daemon& containerd) {
    const toml::table top = parse_toml({.text = containerd.files.at(0).content}).value_or(toml::table{});
    const auto plugin = top["plugins"][images_plugin(top["version"].value_or(0))];
    const toml::table* configs = plugin["registry"]["configs"].as_table();
    return configs != nullptr ? *configs : toml::table{};
  };
  return credentials_of(one) == credentials_of(other);
}

}  // namespace podstage
