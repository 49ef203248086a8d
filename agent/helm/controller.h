#pragma once

#include "base/report.h"
#include "helm/job.h"
#include "peers/kubernetes/client.h"

namespace podstage {

// Keeps a Job for each HelmChart, until it is stopped or the API fails. Only the holder of the lease may run it.
[[nodiscard]] Result<> run_helm_controller(const KubeClient& client, const JobSettings& settings,
                                           const Reporter& reporter, const std::stop_token& stop);

}  // namespace podstage
