#pragma once

#include "config/release/release.h"

namespace podstage {

// The flags of a Kubernetes program, such as "kubelet", in that release; sorted. Empty if there is no table for it.
[[nodiscard]] std::vector<std::string_view> known_flags(const Version& version, std::string_view program);
// One that klog no longer has, and that RKE2 takes out of kubelet-arg.
[[nodiscard]] bool is_old_logging_flag(std::string_view name);

}  // namespace podstage
