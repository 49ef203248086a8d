#pragma once

#include "base/result.h"

namespace podstage {

inline constexpr std::string_view docker_hub = "docker.io";

// An image's name, normalised: "redis" is docker.io/library/redis:latest.
struct Reference {
  std::string registry;    // host[:port]; Docker Hub is always "docker.io".
  std::string repository;  // "rancher/hardened-etcd"
  std::string tag;         // Empty only beside a digest.
  std::string digest;      // "sha256:<hex>", or empty.

  // registry/repository
  [[nodiscard]] std::string name() const;
  // As containerd's records spell it: docker.io/rancher/x:tag. A digest replaces the tag.
  [[nodiscard]] std::string canonical() const;
  // As RKE2's manifests and lists spell it: index.docker.io/rancher/x:tag. A digest replaces the tag.
  [[nodiscard]] std::string qualified() const;
  // The same image under another "host[:port][/prefix]".
  [[nodiscard]] Reference in_registry(std::string_view registry_and_prefix) const;
  auto operator<=>(const Reference&) const = default;
};

[[nodiscard]] Result<Reference> parse_reference(std::string_view text);

// Whether the text is "host[:port][/prefix]".
[[nodiscard]] bool is_registry_prefix(std::string_view text);

}  // namespace podstage
