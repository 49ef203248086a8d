#include "images/registry/endpoint.h"

#include <algorithm>

#include "base/net/address.h"

namespace podstage {
namespace {

const Strings docker_hub_names{std::string(docker_hub_host), "docker.io", "index.docker.io"};

}  // namespace

Result<RegistryEndpoint> parse_endpoint(std::string_view text) {
  text = trim(text);
  const bool has_scheme = contains(text, "://");
  const auto url = parse_url(fmt::format("{}{}", has_scheme ? "" : "https://", text));
  // Neither message quotes the text, which may hold a password.
  if (!url || text.starts_with('/')) {
    return fail("not a registry's address", "write it as https://host[:port][/path]");
  }
  if (url->has_credentials) {
    return fail("an address cannot hold a user name or password", "put them under configs.<host>.auth");
  }
  RegistryEndpoint endpoint{
      .scheme = url->scheme, .host = url->authority(), .path = url->path, .written = std::string(text)};
  if (!has_scheme && is_loopback_host(url->host) && !url->port.empty() && url->port != "443") endpoint.scheme = "http";
  if (endpoint.host == "docker.io") endpoint.host = docker_hub_host;
  while (endpoint.path.ends_with('/')) endpoint.path.pop_back();
  if (endpoint.path.empty()) endpoint.path = registry_api_path;
  return endpoint;
}

std::string port_of(const Url& url) { return !url.port.empty() ? url.port : url.scheme == "https" ? "443" : "80"; }

bool is_loopback_host(std::string_view host) {
  const auto address = parse_address(host);
  return host == "localhost" || host == "[::1]" || (address && !address->ipv6 && address->bytes[0] == 127);
}

bool is_docker_hub(std::string_view host) { return has_item(docker_hub_names, host); }

const RegistryConfig* find_registry_config(const Registries& registries, const std::string& host) {
  Strings names{host};
  if (is_docker_hub(host)) names.insert(names.end(), docker_hub_names.begin(), docker_hub_names.end());
  for (const std::string& name : names) {
    for (const auto& [key, config] : registries.configs) {
      if (to_lower(key) == to_lower(name)) return &config;
    }
  }
  return nullptr;
}

}  // namespace podstage
