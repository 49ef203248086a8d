#pragma once

#include "config/host/node_config.h"

// Whether etcd's data is there, and whether it should be. Without its data, etcd would start a new, empty cluster.

namespace podstage {

[[nodiscard]] inline fs::path etcd_config_file(const Layout& layout) { return layout.etcd() / "config"; }
[[nodiscard]] inline fs::path etcd_name_file(const Layout& layout) { return layout.etcd() / "name"; }
[[nodiscard]] inline fs::path etcd_database(const Layout& layout) { return layout.etcd() / "member/snap/db"; }
// While it exists, a restore has put its data in place, and not yet the keys that belong to it.
[[nodiscard]] inline fs::path keys_pending_marker(const Layout& layout) {
  return layout.etcd() / "member/keys-pending";
}

[[nodiscard]] bool has_etcd_data(const Root& root, const Layout& layout);
// With its log, a server is a member, whatever its settings say.
[[nodiscard]] bool has_etcd_log(const Root& root, const Layout& layout);
// Whether the server has yet to be given its place in a cluster.
[[nodiscard]] bool waits_to_join(const Root& root, const NodeConfig& config);

// Records that the data is there, if it is. One copy of the record is outside the data folder, whose disk may be the
// one that fails to mount.
[[nodiscard]] Result<> remember_etcd_data(const Root& root, const Layout& layout);
// Lets etcd start anew. It deletes no data, and fails while that is whole.
[[nodiscard]] Result<> forget_etcd_data(const Root& root, const Layout& layout);

// Fails if data that was there is gone. `has_run` decides on a node that has no record, such as RKE2's.
[[nodiscard]] Result<> require_etcd_data(const Root& root, const Layout& layout, bool has_run);

}  // namespace podstage
