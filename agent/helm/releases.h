// Helm's own records of what it has installed. Only their labels are read.
#pragma once

#include "base/json.h"
#include "peers/kubernetes/client.h"

namespace podstage {

struct Revision {
  int number = 0;
  std::string status;  // "deployed", "superseded", "failed", "pending-upgrade" and so on.
  std::string config_hash;
  Json record;  // What names its Secret or ConfigMap.
};

// Those of the release that a Job works on, oldest first.
[[nodiscard]] Result<std::vector<Revision>> revisions_for(const KubeClient& client, const Json& job,
                                                          const std::stop_token& stop);

}  // namespace podstage
