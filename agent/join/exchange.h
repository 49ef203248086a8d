#pragma once

#include "base/clock.h"
#include "base/net/http.h"
#include "base/report.h"
#include "config/host/node_config.h"

// A worker gets its certificates and its cluster's settings from a supervisor. Only the installed credentials file is
// written, and the node password. A pass takes it from there.
namespace podstage {

enum class JoinChange { nothing, certificates, settings, membership };

// Tries the host in `server`, then the other servers that the worker knows. Keys are made here and stay here.
// A certificate that is still good stays too, RKE2's included, so nothing restarts for it.
[[nodiscard]] Result<JoinChange> join_cluster(Http& http, const Root& root, const NodeConfig& worker,
                                              const Reporter& reporter, const std::stop_token& stop);

// When the first certificate has to be replaced. It is `now` for one that does not fit the node as it is.
[[nodiscard]] WallClock::time_point next_join(const Root& root, const NodeConfig& worker, WallClock::time_point now);

}  // namespace podstage
