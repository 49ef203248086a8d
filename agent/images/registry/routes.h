#pragma once

#include "base/environment.h"
#include "base/net/http.h"
#include "config/release/reference.h"
#include "images/registry/registries.h"

// Where podstage's own pull looks for an image, by RKE2's rules. No I/O.
namespace podstage {

struct RegistryRoute {
  RegistryEndpoint endpoint;
  std::string repository;  // After rewriting.
  std::string mirrored;    // The registry that a mirror stands in for; empty at the registry itself.
  RegistryConfig config;
};

// The mirrors in order, then the registry itself.
[[nodiscard]] std::vector<RegistryRoute> routes_to(const Reference& image, const Registries& registries);

// The first rule that changes the name applies. Replacements are Go's: $1, ${1}, $name and $$.
[[nodiscard]] std::string rewrite_repository(const std::string& repository, const std::vector<RegistryRewrite>& rules);

// By HTTP_PROXY, HTTPS_PROXY and NO_PROXY, as Go reads them: loopback is never proxied. Empty for none.
[[nodiscard]] std::string proxy_for(const Url& url, const Environment& environment);

}  // namespace podstage
