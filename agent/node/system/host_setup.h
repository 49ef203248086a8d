#pragma once

#include "base/root.h"

namespace podstage {

struct NodeConfig;

// Loads modules and sets sysctls, before containerd and the kubelet start. Does nothing under --root.
// As in RKE2, a failure stops nothing: the result is warnings.
[[nodiscard]] std::vector<Error> set_up_kernel(const Root& root, const NodeConfig& config);

// Makes the folders that the kubelet and the pods expect. Under a profile, gives etcd's folder with all in it to the
// etcd user. Call it before the kubelet starts and etcd's manifest is written.
[[nodiscard]] Result<> set_up_folders(const Root& root, const NodeConfig& config);

}  // namespace podstage
