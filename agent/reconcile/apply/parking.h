#pragma once

#include "base/layout.h"
#include "base/root.h"

// Before it starts a new etcd, the kubelet replaces its mirror pod through the local API server, which hangs for
// minutes without that etcd. So the API server's manifest waits outside pod-manifests meanwhile.
namespace podstage {

[[nodiscard]] Result<> park_api_server(const Root& root, const Layout& layout);
// Puts the manifest back unless a new one has taken its place. Every pass begins with this, in case of a crash.
[[nodiscard]] Result<> unpark_api_server(const Root& root, const Layout& layout);

}  // namespace podstage
