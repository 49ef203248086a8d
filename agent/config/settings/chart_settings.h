#pragma once

#include <optional>

#include "base/result.h"
#include "config/release/reference.h"

namespace podstage {

struct Settings;

inline const Strings network_plugins{"calico", "canal", "cilium", "flannel"};
inline const Strings ingress_controllers{"ingress-nginx", "traefik"};

struct ChartSettings {
  Strings ingress;  // Empty for the release's default.
  bool prime = false;
  bool allow_cni_uninstall = false;
  std::optional<Reference> job_image;
  std::string job_image_text;   // As typed: a Job's hash covers it.
  std::string job_resources;    // A JSON object, or empty.
  std::string job_tolerations;  // A JSON list, or empty.
};

// `disable`, and the bundled charts that `cni` and `cloud-provider-name` do not choose.
[[nodiscard]] Strings disabled_manifests(const Settings& settings);

// Whether the pods' network depends on that bundled chart.
[[nodiscard]] bool is_network_chart(std::string_view name);

}  // namespace podstage
