#pragma once

#include <nlohmann/json_fwd.hpp>

#include "base/clock.h"

namespace podstage {

inline constexpr const char* system_secrets = "/api/v1/namespaces/kube-system/secrets";

// Kubernetes' own kind of token, which is a Secret.
struct BootstrapToken {
  static constexpr const char* selector = "type=bootstrap.kubernetes.io/token";

  std::string id;
  std::string secret;  // Empty if the Secret is of no use: misnamed, being deleted, or with a damaged date.
  std::optional<WallClock::time_point> expires;
  Strings usages;
  Strings groups;
  std::string description;

  [[nodiscard]] static BootstrapToken read(const nlohmann::json& object);
  [[nodiscard]] nlohmann::json as_secret() const;
  [[nodiscard]] std::string secret_name() const { return "bootstrap-token-" + id; }
  [[nodiscard]] bool accepts(std::string_view given_secret, WallClock::time_point now) const;
};

}  // namespace podstage
