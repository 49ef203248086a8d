#pragma once

#include <functional>

#include "config/settings/schedule.h"

namespace podstage {

struct S3Settings {
  enum class Lookup { automatic, dns, path };

  std::string endpoint;     // A host, perhaps with a port.
  std::string endpoint_ca;  // Paths or base64, with spaces between them.
  bool skip_verify = false;
  bool insecure = false;
  std::string proxy;
  std::string bucket;
  Lookup lookup = Lookup::automatic;
  std::string region;
  std::string folder;  // Without a slash at either end.
  std::string access_key;
  std::string secret_key;
  std::string session_token;
  Duration timeout{};
  int retention = 0;
  std::string config_secret;  // If this is set, that Secret has all the others.

  // `text_of` gives the value of a key such as etcd-s3-bucket, or its default.
  [[nodiscard]] static S3Settings read(const std::function<std::string(const std::string&)>& text_of);
};

[[nodiscard]] inline bool is_snapshot_name(std::string_view name) {
  return !name.empty() && !name.starts_with('.') && !contains(name, "/");
}

struct SnapshotSettings {
  std::optional<Schedule> schedule;  // Empty under etcd-disable-snapshots.
  fs::path folder;
  std::string name;
  int retention = 0;  // Below 1, all are kept.
  bool compress = false;
  Duration reconcile_interval{};
  std::optional<S3Settings> s3;
};

}  // namespace podstage
