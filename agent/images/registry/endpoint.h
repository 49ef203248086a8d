#pragma once

#include "base/net/http.h"
#include "images/registry/registries.h"

namespace podstage {

inline constexpr std::string_view any_registry = "*";
inline constexpr std::string_view registry_api_path = "/v2";
inline constexpr std::string_view docker_hub_host = "registry-1.docker.io";

// Fills in what may be left out: "docker.io" is https://registry-1.docker.io/v2, "localhost:5000" is plain http.
[[nodiscard]] Result<RegistryEndpoint> parse_endpoint(std::string_view text);

// The one that is written, else its scheme's.
[[nodiscard]] std::string port_of(const Url& url);

// `host` is a URL's, without the port.
[[nodiscard]] bool is_loopback_host(std::string_view host);

// Docker Hub has three host names.
[[nodiscard]] bool is_docker_hub(std::string_view host);

// The `configs` entry for a host, by any of Docker Hub's names too, but not "*". Null if there is none.
[[nodiscard]] const RegistryConfig* find_registry_config(const Registries& registries, const std::string& host);

}  // namespace podstage
