#pragma once

#include "join/exchange.h"
#include "peers/etcd/client.h"

namespace podstage {

// A server without etcd's data gets the cluster's keys, and a place in etcd as a learner. The roster is written last,
// and a pass takes it from there. Until etcd has started, each call puts right what has changed since the one before.
[[nodiscard]] Result<JoinChange> join_as_server(Http& http, const Root& root, const NodeConfig& server,
                                                EtcdDialer& etcd, const Reporter& reporter,
                                                const std::stop_token& stop);

// For a member: an error of the kind `invalid` means that a setting differs from the first other server that answers.
[[nodiscard]] Result<> compare_with_other_servers(Http& http, const Root& root, const NodeConfig& server,
                                                  const std::stop_token& stop);

}  // namespace podstage
