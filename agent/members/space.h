#pragma once

#include <cstdint>
#include <optional>

#include "config/host/node_config.h"
#include "peers/etcd/client.h"

namespace podstage {

// etcd's database beside its quota, at which etcd accepts no more writes.
struct DatabaseSpace {
  std::uint64_t size = 0;
  std::uint64_t quota = 0;

  // By the size of the file, for which etcd need not run.
  [[nodiscard]] static DatabaseSpace on_disk(const Root& root, const NodeConfig& config);
  [[nodiscard]] bool is_tight() const { return size >= quota / 5 * 4; }
  // The same words at any size, so that the journal has them once.
  [[nodiscard]] Error warning() const;
};

[[nodiscard]] std::uint64_t etcd_quota(const NodeConfig& config);

// A member serves nothing while it is defragmented, so that must free enough.
[[nodiscard]] bool is_worth_defragmenting(const EtcdStatus& status, std::uint64_t quota);

}  // namespace podstage
