#include <algorithm>
#include <sstream>

#include "base/crypto.h"
#include "base/text.h"
#include "images/registry/hosts.h"
#include "node/daemons/toml_file.h"
#include "node/template/template.h"
#include "peers/systemd/units.h"

namespace podstage {
namespace {

// The second line of a configuration that is the template's alone.
constexpr std::string_view from_template = "# Do not edit: change the *.toml.tmpl file beside it instead.";
// Stands for {{ template "base" . }} in a template's output.
constexpr std::string_view base_mark = "podstage-base";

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

Result<> merge_file(toml::table& into, const toml::table& addition, const fs::path& file, int version) {
  if (const toml::node* stated = addition.get("version"); stated != nullptr && stated->value_or(0) != version) {
    // Only containerd 2 knows how to move the older table names to its own.
    if (stated->value_or(0) == 2 && file.extension() == ".toml") {
      if (auto* imports = into.emplace<toml::array>("imports").first->second.as_array()) {
        imports->push_back(file.native());
      }
      return {};
    }
    return fail_at({file, static_cast<int>(stated->source().begin.line)},
                   fmt::format("this containerd's configuration is of version {}", version),
                   "remove the line, and use that version's table names");
  }
  merge_tables(into, addition);
  return {};
}

// A template's output, whose faults are told with the template's own line.
struct TemplateOutput {
  std::string text;
  toml::table table;
};

Result<TemplateOutput> expand(const TextFile& file, const Json& data) {
  const go::Output output = TRY(go::run_template(join(split_lines(file.text), "\n"), file.path, data,
                                                 {{"base", fmt::format("\n[{}]\n", base_mark)}}));
  auto table = parse_toml({file.path, output.text});
  if (table) return TemplateOutput{output.text, std::move(*table)};
  const auto at = static_cast<std::size_t>(std::max(table.error().origin.value_or(Origin{}).line, 1));
  return fail_at({file.path, output.lines.at(std::min(at, output.lines.size()) - 1)}, table.error().problem,
                 table.error().remedy);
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

// The base, then what the template adds to it, then the drop-ins.
Result<toml::table> extended_config(toml::table top, toml::table added, const ContainerdFacts& facts) {
  // As in RKE2, keys that follow the base with no header of their own are in its last table.
  if (const toml::table* following = added[base_mark].as_table()) {
    merge_tables(table_at(top, {"plugins", images_plugin(facts.version), "registry"}), *following);
    added.erase(base_mark);
  }
  if (facts.config_template) TRY(merge_file(top, added, facts.config_template->path, facts.version));
  for (const TextFile& file : facts.drop_ins) TRY(merge_file(top, TRY(parse_toml(file)), file.path, facts.version));
  return top;
}

}  // namespace

Result<Daemon> render_containerd(const NodeConfig& config, const CgroupFacts& cgroups, const ContainerdFacts& facts,
                                 const Registries& registries, std::vector<Error>& warnings) {
  const Layout& layout = config.layout();
  Daemon daemon{.name = "containerd",
                .unit = std::string(containerd_unit),
                .layout = layout,
                .argv = {config.runtime_folder() / "bin/containerd", "-c", containerd_config_path(layout)},
                .environment = config.containerd_environment()};
  TemplateOutput output;
  if (facts.config_template)
    output = TRY(expand(*facts.config_template, template_data(config, cgroups, facts, registries)));
  std::string text;
  if (facts.config_template && !output.table.contains(base_mark)) {
    text = fmt::format("{}\n{}\n", from_template, trim(output.text));
    // Older templates do not name these.
    daemon.argv.insert(daemon.argv.end(), {"-a", std::string(containerd_socket), "--state",
                                           std::string(containerd_state), "--root", layout.containerd_root()});
    for (const TextFile& file : output.table.contains("imports") ? std::vector<TextFile>{} : facts.drop_ins) {
      warnings.push_back({Origin{file.path}, "not read: the template does not use the base template",
                          fmt::format(R"(start {} with {{{{ template "base" . }}}}, or move these settings into it)",
                                      facts.config_template->path)});
    }
  } else {
    const toml::table top = TRY(extended_config(base_config(config, cgroups, facts, registries), output.table, facts));
    TRY(check_default_runtime(top, config.settings, facts.version));
    text = fmt::format("# Do not edit: put *.toml files in {} instead.\n{}",
                       facts.version == 3 ? "config-v3.toml.d" : "config.toml.d", toml_text(top));
  }
  daemon.files.push_back({containerd_config_path(layout), facts.first_line + text});
  if (const std::string level = value_of(config.environment, "CONTAINERD_LOG_LEVEL"); !level.empty()) {
    daemon.argv.insert(daemon.argv.end(), {"--log-level", level});
  }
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
  const Strings lines = split_lines(file.content);  // The first two are comments.
  if (lines.at(1) == from_template || table == nullptr || !(*table)["runtimes"].is_table()) return added;
  for (const ContainerRuntime& runtime : runtimes) {
    if ((*table)["runtimes"][runtime.name]) continue;
    add_runtime(*table, runtime, (*table)["runtimes"]["runc"]["options"]["SystemdCgroup"].value_or(false));
    added.push_back(runtime.name);
  }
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
