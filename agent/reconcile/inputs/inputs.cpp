#include "reconcile/inputs/inputs.h"

#include "node/daemons/kubelet_review.h"
#include "node/pki/worker.h"
#include "node/preflight/rke2.h"
#include "peers/systemd/units.h"
#include "reconcile/inputs/release_choice.h"
#include "reconcile/inputs/service_environment.h"
#include "reconcile/inputs/stock_worker.h"

namespace podstage {
namespace {

Role choose_role(const InputSources& request, const StoredState& stored) {
  if (request.role) return *request.role;
  if (const Generation* newest = stored.newest()) return newest->spec.merged.role;
  const std::string worker = "podstage-agent.service";  // It may wait long for its first generation.
  if (is_enabled(request.root, worker).value_or(false)) return Role::agent;
  if (request.root.is_host() && is_active(worker).value_or(false)) return Role::agent;
  const auto units = find_rke2_units(request.root);
  return units && units->role() == "agent" ? Role::agent : Role::server;
}

ServiceRecord service_of(const InputSources& request, const StoredState& stored, Role role) {
  const auto& record = request.service ? request.service : stored.state.service;
  return record && record->role == role ? *record : ServiceRecord{.role = role};
}

ConfigSources sources_of(const InputSources& request, const ServiceRecord& service,
                         const Environment& service_environment) {
  ConfigSources sources{.config = request.config ? request.config : service.config, .flags = service.flags};
  sources.flags.insert(sources.flags.end(), request.flags.begin(), request.flags.end());
  sources.environment = service_environment;
  // That variable would beat --config, with which a shell asks for a preview.
  if (request.config) std::erase_if(sources.environment, [](auto& one) { return one.name == "RKE2_CONFIG_FILE"; });
  sources.environment = overlay(std::move(sources.environment), request.environment);
  return sources;
}

// Sets `merged`, `diagnostics`, and the role, settings and proxies of `config`, given `stored`.
void read_settings(const InputSources& request, Inputs& inputs) {
  const Role role = choose_role(request, inputs.stored);
  const ServiceRecord service = service_of(request, inputs.stored, role);
  inputs.config.environment = overlay(service.environment, read_environment_files(request.root, role));
  ConfigSources sources = sources_of(request, service, inputs.config.environment);
  inputs.merged = read_config(request.root, role, sources);
  Interpretation read = interpret(inputs.merged);
  if (role == Role::agent) {
    const Layout layout = read.settings.layout;
    const auto cluster = read_cluster_settings(request.root, layout);
    if (!cluster) read.diagnostics.push_back({.error = cluster.error()});
    const bool is_installed = !cluster || !cluster->empty();
    sources.cluster = is_installed ? cluster.value_or(KeyValues{}) : settings_left_by_rke2(request.root, layout);
    sources.cluster_file = is_installed ? installed_credentials_path(layout) : layout.agent();
    if (!sources.cluster.empty()) {
      inputs.merged = read_config(request.root, role, sources);
      read = interpret(inputs.merged);
    }
  }
  inputs.diagnostics = std::move(read.diagnostics);
  inputs.config.role = role;
  inputs.config.settings = std::move(read.settings);
  inputs.config.proxies = proxy_variables(inputs.config.environment);
  inputs.config.kubelet_limits = kubelet_limits(request.root, inputs.config);
}

Result<HostFacts> find_host(const InputSources& request, const Inputs& inputs) {
  HostQuery query{.may_use_network = request.may_use_network,
                  .environment = overlay(inputs.config.environment, request.environment)};
  // A name that came from the node-name key says nothing about the host once that key is removed.
  const Generation* newest = inputs.stored.newest();
  if (newest != nullptr && newest->spec.config().settings.node_name_from_metadata &&
      inputs.config.settings.node_name_from_metadata) {
    query.recorded_name = newest->spec.host.base_name;
  }
  return gather_host_facts(request.root, inputs.config.settings, query);
}

}  // namespace

Result<Inputs> gather_inputs(const InputSources& request) {
  Inputs inputs{.root = request.root, .store = Store::last_used(request.root)};
  inputs.stored = TRY(inputs.store.read());
  read_settings(request, inputs);
  // The file that names the data folder may be the broken one.
  if (inputs.stored.owned && !require_no_errors(inputs.diagnostics)) {
    inputs.config.settings.layout = inputs.store.layout();
  }
  if (inputs.config.layout() != inputs.store.layout()) {
    const bool had_record = inputs.stored.owned;
    inputs.store = Store(request.root, inputs.config.layout());
    inputs.stored = TRY(inputs.store.read());
    if (inputs.stored.owned && !had_record) read_settings(request, inputs);
  }

  const auto or_else = [&]<class T>(Result<T> result, T stand_in) {
    if (!result) inputs.diagnostics.push_back({.error = result.error()});
    return result ? std::move(*result) : std::move(stand_in);
  };
  ReleaseChoice choice =
      or_else(choose_release(request.root, inputs.config.settings, inputs.stored), {default_release(), "unknown"});
  inputs.config.release = std::move(choice.release);
  inputs.release_source = std::move(choice.source);
  inputs.config.host = or_else(find_host(request, inputs), {.addresses = {IpAddress::loopback(false)}});

  const Diagnostics reviewed = review(request.root, inputs.config);
  inputs.diagnostics.insert(inputs.diagnostics.end(), reviewed.begin(), reviewed.end());
  return inputs;
}

Result<Inputs> gather_valid_inputs(const InputSources& request) {
  Inputs inputs = TRY(gather_inputs(request));
  TRY(require_no_errors(inputs.diagnostics));
  return inputs;
}

NodeConfig config_with_secrets(const InputSources& request, const NodeSpec& spec) {
  InputSources sources = request;
  sources.role = spec.merged.role;
  Inputs files{.stored = Store::last_used(request.root).read().value_or(StoredState{})};
  read_settings(sources, files);
  NodeSpec complete = spec;
  complete.merged = with_secrets(spec.merged, files.merged);
  NodeConfig config = complete.config();
  config.environment = files.config.environment;
  config.kubelet_limits = files.config.kubelet_limits;
  // The file that cannot be read may be the one that sets a token.
  if (const auto readable = require_no_errors(files.merged.diagnostics); !readable) {
    for (Token* token : {&config.settings.token, &config.settings.agent_token}) {
      if (!token->is_set()) token->unknown = in_context("cannot read the token setting", readable).error();
    }
  }
  return config;
}

std::vector<fs::path> input_paths(const InputSources& request, const Inputs& inputs) {
  const NodeConfig& config = inputs.config;
  const fs::path main_file =
      config_path(sources_of(request, service_of(request, inputs.stored, config.role), inputs.config.environment));
  std::vector<fs::path> paths = environment_paths(request.root, config.role);
  paths.insert(paths.end(), {main_file, main_file.native() + ".d", config.settings.private_registry,
                             config.settings.token.file, config.settings.agent_token.file});
  for (const char* name : {"config.toml.d", "config-v3.toml.d", "config.toml.tmpl", "config-v3.toml.tmpl"}) {
    paths.push_back(config.layout().containerd_etc() / name);
  }
  std::erase(paths, fs::path{});
  return paths;
}

}  // namespace podstage
