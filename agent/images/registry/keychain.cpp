#include "images/registry/keychain.h"

#include <fnmatch.h>

#include <algorithm>

#include "base/files.h"
#include "base/json.h"
#include "base/process.h"
#include "base/yaml/yaml.h"
#include "images/registry/endpoint.h"

namespace podstage {
namespace {

using FoundAuth = std::optional<RegistryAuth>;

// Host and path, without a scheme.
std::pair<std::string, std::string> host_and_path(std::string_view name) {
  if (const auto scheme_end = name.find("://"); scheme_end != std::string_view::npos) {
    name.remove_prefix(scheme_end + 3);
  }
  const auto [host, path] = cut(name, '/').value_or(std::pair{name, std::string_view{}});
  return {std::string(is_docker_hub(host) ? docker_hub : host), std::string(path)};
}

// The entry of the longest key that `fits`. A failure never quotes the text, which holds secrets.
Result<FoundAuth> pick_auth(const std::string& text, const char* section, const std::string& name, const auto& fits) {
  const auto found = decode_json(text, name, [&](const Json& json) -> Result<FoundAuth> {
    FoundAuth best;
    const Json entries = json.value(section, Json::object());
    for (auto entry = entries.begin(); entry != entries.end(); ++entry) {  // A longer key sorts after its prefix.
      const RegistryAuth auth{entry->value("username", ""), entry->value("password", ""), entry->value("auth", ""),
                              entry->value("identitytoken", "")};
      if (fits(entry.key()) && auth != RegistryAuth{}) best = auth;
    }
    return best;
  });
  return found ? found : fail(fmt::format("{} does not hold credentials in JSON", name));
}

struct CredentialProvider {
  std::string api_version;
  Program program;
};

std::vector<fs::path> provider_files(const Root& root, const fs::path& config) {
  const auto names = list_directory(root / config);
  if (!names) return {config};
  std::vector<fs::path> files;
  for (const fs::path name : *names) {
    if (has_item(Strings{".json", ".yaml", ".yml"}, name.extension())) files.push_back(config / name);
  }
  return files;
}

Result<std::optional<CredentialProvider>> find_provider(const Root& root, const Keychain& keychain,
                                                        const fs::path& file, const std::string& image) {
  const auto documents = TRY(parse_yaml(TRY(read_file(root / file)), file));
  const auto items = [](const YamlNode& node, std::string_view key) {
    return node.find(key) ? node.find(key)->items : std::vector<YamlNode>{};
  };
  const auto text = [](const YamlNode& node, std::string_view key) {
    return node.find(key) ? node.find(key)->text : "";
  };
  for (const YamlNode& provider : items(documents.empty() ? YamlNode{} : documents.front(), "providers")) {
    const auto patterns = items(provider, "matchImages");
    if (std::ranges::none_of(patterns, [&](const auto& each) { return image_matches(each.text, image); })) {
      continue;
    }
    Program program{.argv = {root / (keychain.provider_directory / text(provider, "name"))}};
    for (const YamlNode& argument : items(provider, "args")) program.argv.push_back(argument.text);
    for (const YamlNode& variable : items(provider, "env")) {
      program.environment.push_back({text(variable, "name"), text(variable, "value")});
    }
    program.environment = overlay(keychain.environment, program.environment);
    return std::optional{CredentialProvider{text(provider, "apiVersion"), std::move(program)}};
  }
  return std::optional<CredentialProvider>{};
}

Result<FoundAuth> ask_providers(const Root& root, const Keychain& keychain, const std::string& image,
                                const std::stop_token& stop) {
  std::optional<CredentialProvider> provider;
  for (const fs::path& file : provider_files(root, keychain.provider_config)) {
    if (!provider) provider = TRY(find_provider(root, keychain, file, image));
  }
  if (!provider) return FoundAuth{};
  const Json request{{"apiVersion", provider->api_version}, {"kind", "CredentialProviderRequest"}, {"image", image}};
  const auto answer = TRY(run_program(provider->program, std::chrono::seconds(10), stop, pretty_json(request)));
  const std::string& name = provider->program.argv.front();
  if (answer.status != 0) {
    return fail(fmt::format("the credential provider {} exited with status {}", name, answer.status),
                "run it by hand to see why");
  }
  return pick_auth(answer.output, "auth", "the answer of " + name,
                   [&](const std::string& pattern) { return image_matches(pattern, image); });
}

}  // namespace

Keychain keychain_of(const NodeConfig& config) {
  const Environment base = overlay({{"HOME", "/root"}}, process_environment());
  return {config.settings.image_credential_provider_config, config.settings.image_credential_provider_bin_dir,
          overlay(overlay(base, config.inherited_environment()), config.proxy_environment())};
}

Result<FoundAuth> find_credentials(const Root& root, const Keychain& keychain, const std::string& registry,
                                   const std::string& repository, const std::stop_token& stop) {
  const std::string host = host_and_path(registry).first;
  const auto present = [&](const fs::path& path) { return !path.empty() && path_exists(root / path); };
  FoundAuth found;
  if (present(keychain.provider_config) && present(keychain.provider_directory)) {
    found = TRY(ask_providers(root, keychain, host + "/" + repository, stop));
  }
  for (const fs::path file : {"/var/lib/kubelet/config.json", "/root/.docker/config.json", "/.docker/config.json"}) {
    if (found || !present(file)) continue;
    found = TRY(pick_auth(TRY(read_file(root / file)), "auths", file,
                          [&](const std::string& key) { return host_and_path(key).first == host; }));
  }
  return found;
}

bool image_matches(std::string_view pattern, std::string_view image) {
  auto [wanted_host, wanted_path] = host_and_path(pattern);
  auto [host, path] = host_and_path(image);
  for (std::string* name : {&wanted_host, &host}) {  // FNM_PATHNAME then keeps a * within a label, and off the port.
    std::replace_if(
        name->begin(), name->end(), [](char letter) { return letter == '.' || letter == ':'; }, '/');
  }
  return ::fnmatch(wanted_host.c_str(), host.c_str(), FNM_PATHNAME) == 0 && path.starts_with(wanted_path);
}

}  // namespace podstage
