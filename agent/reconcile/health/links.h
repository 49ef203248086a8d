#pragma once

#include "base/lock.h"
#include "node/daemons/helpers.h"
#include "reconcile/health/condition.h"
#include "reconcile/inputs/peers.h"
#include "reconcile/state/store.h"

// How this node and the others reach each other.
namespace podstage {

// The service keeps an Error there while its attempts to join or to renew fail, or a server's settings differ.
[[nodiscard]] inline fs::path join_failure_path() { return run_directory / "join-failure.json"; }

struct Links {
  // Each is empty if that helper does not run here, or does not answer.
  std::optional<HelperStatus> link;
  std::optional<HelperStatus> supervisor;
  std::optional<Error> join_failure;
};

// The names of those in the newest generation.
[[nodiscard]] Strings helpers_of(const StoredState& stored);
[[nodiscard]] Links ask_links(const Peers& peers, const Root& root, const Strings& helpers,
                              const std::stop_token& stop);
// One tunnel is enough: a server that is down does not make all other nodes unhealthy.
[[nodiscard]] Condition tunnel_condition(const Links& links);

}  // namespace podstage
