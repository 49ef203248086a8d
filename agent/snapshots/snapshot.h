#pragma once

#include <string>
#include <vector>

#include "base/report.h"
#include "config/host/node_config.h"
#include "peers/kubernetes/client.h"

namespace podstage {

// One copy of a snapshot, in the node's folder or in S3.
struct Snapshot {
  std::string name;
  std::string location;  // file://<path> or s3://<bucket>/<key>
  WallClock::time_point time;
  std::uint64_t size = 0;

  [[nodiscard]] bool is_in_s3() const { return location.starts_with("s3://"); }
};
using Snapshots = std::vector<Snapshot>;

// RKE2's names end in it: <name>-<node>-<seconds since 1970>, and perhaps .zip.
[[nodiscard]] std::optional<WallClock::time_point> time_in_name(std::string_view name);

// Of those whose names start with `prefix`, all but the newest `retention`. `all` has the oldest first.
// `spared` is never among them, even if a wrong clock has dated the others later.
[[nodiscard]] Snapshots beyond_retention(const Snapshots& all, const std::string& prefix, int retention,
                                         const std::string& spared = {});

// What all work on snapshots shares. The API may be down: only a Secret with the S3 settings cannot be done without.
struct SnapshotSite {
  const Root& root;
  const NodeConfig& config;  // With the secrets.
  KubeClient api;
  const Reporter& reporter;
  std::stop_token stop;

  [[nodiscard]] static SnapshotSite of(const Root& root, const NodeConfig& config, Http& http, const Reporter& reporter,
                                       std::stop_token stop);
  [[nodiscard]] const SnapshotSettings& settings() const { return config.settings.snapshots; }
  // It tells which token a restore needs.
  [[nodiscard]] std::string token_hash() const;
};

}  // namespace podstage
