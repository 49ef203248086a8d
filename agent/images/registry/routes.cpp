#include "images/registry/routes.h"

#include <re2/re2.h>

#include <algorithm>

#include "base/net/address.h"
#include "images/registry/endpoint.h"

namespace podstage {
namespace {

const RegistryMirror* find_mirror(const Registries& registries, const std::string& registry) {
  Strings names{registry, registry + ":443", registry + ":80", std::string(any_registry)};
  if (registry == docker_hub) names.insert(names.begin(), "index.docker.io");
  for (const std::string& name : names) {
    if (const auto found = registries.mirrors.find(name); found != registries.mirrors.end()) return &found->second;
  }
  return nullptr;
}

RegistryConfig config_for(const Registries& registries, const RegistryEndpoint& endpoint) {
  RegistryConfig config;
  for (const std::string& name : {std::string(any_registry), endpoint.host}) {
    const RegistryConfig* found = find_registry_config(registries, name);
    if (found && found->auth) config.auth = found->auth;
    if (found && found->tls) config.tls = found->tls;
  }
  return config;
}

// From Go's spelling of a replacement to RE2's.
std::string re2_replacement(const std::string& replacement, const RE2& pattern) {
  static const RE2 piece(R"((?s)(\$\$|\$\{(\w+)\}|\$(\w+)|.))");
  std::string converted;
  re2::StringPiece rest(replacement);
  for (std::string whole, braced, bare; RE2::Consume(&rest, piece, &whole, &braced, &bare);) {
    const std::string name = braced + bare;
    if (name.empty()) {
      converted += whole == "$$" ? "$" : whole == "\\" ? "\\\\" : whole;
      continue;
    }
    const auto named = pattern.NamedCapturingGroups().find(name);
    const auto group = named != pattern.NamedCapturingGroups().end() ? named->second : parse_integer<int>(name);
    if (group && *group <= std::min(pattern.NumberOfCapturingGroups(), 9)) converted += fmt::format("\\{}", *group);
  }
  return converted;
}

// The upper-case name wins.
std::string proxy_setting(const Environment& environment, const std::string& name) {
  for (const std::string& spelling : {name, to_lower(name)}) {
    for (const Variable& variable : environment) {
      if (variable.name == spelling && !variable.value.empty()) return variable.value;
    }
  }
  return {};
}

// `rule` is one item of NO_PROXY.
bool exempts(std::string rule, const Url& url) {
  if (rule == "*") return true;
  const auto address = parse_address(url.host.starts_with('[') ? url.host.substr(1, url.host.size() - 2) : url.host);
  if (const auto range = parse_cidr(rule)) return address && range->contains(*address);
  if (const auto single = parse_address(rule)) return address == single;
  const std::string port = ":" + port_of(url);
  if (rule.ends_with(port)) rule.resize(rule.size() - port.size());
  if (rule.starts_with("*.")) rule.erase(0, 1);
  return !rule.empty() && (url.host == rule || url.host.ends_with(rule.starts_with('.') ? rule : "." + rule));
}

}  // namespace

std::vector<RegistryRoute> routes_to(const Reference& image, const Registries& registries) {
  std::vector<RegistryRoute> routes;
  const auto own = parse_endpoint(image.registry);
  if (const RegistryMirror* mirror = find_mirror(registries, image.registry)) {
    const std::string rewritten = rewrite_repository(image.repository, mirror->rewrites);
    for (const RegistryEndpoint& endpoint : mirror->endpoints) {
      const bool itself = own == endpoint;
      routes.push_back({.endpoint = endpoint,
                        .repository = itself ? image.repository : rewritten,
                        .mirrored = itself ? "" : image.registry,
                        .config = config_for(registries, endpoint)});
    }
  }
  if (!own || std::ranges::any_of(routes, [&](const auto& route) { return route.endpoint == *own; })) {
    return routes;
  }
  const RegistryRoute direct{.endpoint = *own, .repository = image.repository, .config = config_for(registries, *own)};
  routes.push_back(direct);
  // A loopback registry is plain http by default, but TLS settings say that the operator may mean https.
  if (own->scheme == "http" && direct.config.tls) routes.insert(routes.end() - 1, direct)->endpoint.scheme = "https";
  return routes;
}

std::string rewrite_repository(const std::string& repository, const std::vector<RegistryRewrite>& rules) {
  for (const RegistryRewrite& rule : rules) {
    const RE2 pattern(rule.pattern, RE2::Quiet);
    std::string rewritten = repository;
    RE2::GlobalReplace(&rewritten, pattern, re2_replacement(rule.replacement, pattern));
    if (rewritten != repository) return rewritten;
  }
  return repository;
}

std::string proxy_for(const Url& url, const Environment& environment) {
  if (is_loopback_host(url.host)) return {};
  for (const std::string& rule : split(proxy_setting(environment, "NO_PROXY"), ',')) {
    if (exempts(to_lower(trim(rule)), url)) return {};
  }
  return proxy_setting(environment, url.scheme == "https" ? "HTTPS_PROXY" : "HTTP_PROXY");
}

}  // namespace podstage
