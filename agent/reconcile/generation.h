#pragma once

#include <nlohmann/json_fwd.hpp>

#include "host/node_config.h"
#include "node/daemon.h"
#include "settings/merged_config.h"

namespace podstage {

// Enough to build the node again without the operator's files. Manifests are rendered anew from it, because they
// depend on certificates, which a generation never holds.
struct Recipe {
  MergedConfig merged;  // Without tokens.
  Release release;
  std::string release_source;
  HostFacts host;
  Environment proxies;
  std::vector<Daemon> daemons;  // In starting order.

  [[nodiscard]] NodeConfig config() const;
  // Null if the node runs no daemon of that name.
  [[nodiscard]] const Daemon* daemon(std::string_view name) const;
  // Equal for recipes that give the same node, wherever their values were written.
  [[nodiscard]] std::string fingerprint() const;
};

// One applied change.
struct Generation {
  int number = 0;
  std::string time;  // RFC 3339.
  std::string reason;
  Recipe recipe;
};

void to_json(nlohmann::json& json, const Generation& generation);
void from_json(const nlohmann::json& json, Generation& generation);

}  // namespace podstage
