#pragma once

#include <map>

#include "base/root.h"

// registries.yaml, which drives both containerd's pulls and podstage's own.
namespace podstage {

struct RegistryAuth {
  std::string username;
  std::string password;
  std::string auth;  // Base64 of "username:password".
  std::string identity_token;
  bool operator==(const RegistryAuth&) const = default;
};

// Paths as the node sees them.
struct RegistryTls {
  fs::path ca_file;
  fs::path cert_file;
  fs::path key_file;
  bool insecure_skip_verify = false;
  bool operator==(const RegistryTls&) const = default;
};

struct RegistryConfig {
  std::optional<RegistryAuth> auth;
  std::optional<RegistryTls> tls;
  bool operator==(const RegistryConfig&) const = default;
};

// Where a registry's API is.
struct RegistryEndpoint {
  std::string scheme;
  std::string host;  // With its port, if one was written.
  std::string path;
  std::string written;  // As the operator typed it, for containerd templates.

  [[nodiscard]] std::string url() const { return scheme + "://" + host + path; }
  bool operator==(const RegistryEndpoint& other) const { return url() == other.url(); }
};

struct RegistryRewrite {
  std::string pattern;  // RE2, matched against the repository's path.
  std::string replacement;
  bool operator==(const RegistryRewrite&) const = default;
};

struct RegistryMirror {
  std::vector<RegistryEndpoint> endpoints;
  std::vector<RegistryRewrite> rewrites;  // In the file's order.
  bool operator==(const RegistryMirror&) const = default;
};

// Both by registry name, or "*".
struct Registries {
  std::map<std::string, RegistryMirror> mirrors;
  std::map<std::string, RegistryConfig> configs;
  bool operator==(const Registries&) const = default;
};

// All that is wrong with the file. What RKE2 would accept is at most a warning.
struct CheckedRegistries {
  Registries registries;
  std::vector<Error> errors;
  std::vector<Error> warnings;
  std::map<fs::path, int> named_files;  // Certificates and keys, each with its line.
};

// `file` is for the messages. Does no I/O.
[[nodiscard]] CheckedRegistries parse_registries(std::string_view text, const std::string& file);
// `path` is the private-registry setting. A missing file is an empty one.
[[nodiscard]] CheckedRegistries check_registries(const Root& root, const fs::path& path);
// The same for those that only use the file: fails with its first error.
[[nodiscard]] Result<Registries> read_registries(const Root& root, const fs::path& path);

}  // namespace podstage
