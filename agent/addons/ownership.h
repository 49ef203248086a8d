// The marks by which RKE2 and podstage both know which objects belong to an Addon or a HelmChart.
#pragma once

#include "base/json.h"

namespace podstage {

struct ObjectSet {
  std::string id;
  std::string owner_kind;  // As kind_text() gives it.
  std::string owner_name;
  std::string owner_namespace;

  // A label selector.
  [[nodiscard]] std::string selector() const;

  // With the marks, and a record of itself from which the next apply knows what to drop.
  [[nodiscard]] Json marked(Json object) const;
};

// Null if it has no record.
[[nodiscard]] Json last_applied(const Json& object);

[[nodiscard]] bool may_be_pruned(const Json& object);

// Compact, and escaped as Go does it: hashes cover these bytes.
[[nodiscard]] std::string go_json(const Json& value);

}  // namespace podstage
