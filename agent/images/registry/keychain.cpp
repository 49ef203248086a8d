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

Result<std::optional<CredentialProvider>> find_provider(const Root& root, const Keychain& keychain,
                                                        const std::string& image) {
  const auto documents = TRY(parse_yaml(TRY(read_file(root / keychain.provider_config)), keychain.provider_config));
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
    program.environment = overlay(process_environment(), program.environment);  // As under the kubelet.
    return std::optional{CredentialProvider{text(provider, "apiVersion"), std::move(program)}};
  }
  return std::optional<CredentialProvider>{};
}

Result<FoundAuth> ask_providers(const Root& root, const Keychain& keychain, const std::string& image,
                                const std::stop_token& stop) {
  const auto provider = TRY(find_provider(root, keychain, image));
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

Result<FoundAuth> find_credentials(const Root& root, const Keychain& keychain, const RegistryRoute& route,
                                   const std::stop_token& stop) {
  const std::string host = host_and_path(route.endpoint.host).first;
  const auto present = [&](const fs::path& path) { return !path.empty() && path_exists(root / path); };
  if (present(keychain.provider_config) && present(keychain.provider_directory)) {
    return ask_providers(root, keychain, host + "/" + route.repository, stop);
  }
  if (!present(keychain.docker_config)) return FoundAuth{};
  return pick_auth(TRY(read_file(root / keychain.docker_config)), "auths", keychain.docker_config,
                   [&](const std::string& key) { return host_and_path(key).first == host; });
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
