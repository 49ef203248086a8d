#pragma once

#include "reconcile/desired/desired.h"

namespace podstage {

// Why something changes.
struct Cause {
  enum class Kind { setting, release, host, file, renewal, dependency };

  Kind kind = Kind::setting;
  std::string name;   // A key, a pod, or a path as the node sees it.
  std::string value;  // Masked. Of a list, one item that is new.
  bool removed = false;
  std::optional<Origin> origin;

  // `kube-apiserver-arg: v=2 (config.yaml:3)`
  [[nodiscard]] std::string text() const;
  bool operator==(const Cause&) const = default;
};
using Causes = std::vector<Cause>;

// Every difference between two specs.
[[nodiscard]] Causes causes_between(const NodeSpec& before, const NodeSpec& after);
// Those that reach one pod or daemon.
[[nodiscard]] Causes causes_for(std::string_view component, const NodeSpec& before, const NodeSpec& after);
// Where there is no earlier spec, as on a node of RKE2's: the settings behind what the manifest lacks so far.
[[nodiscard]] Causes causes_in_manifest(const DesiredNode& node, const StaticPod& pod, std::string_view manifest);

// The causes that a failed component's last lines name; if they name none, all of them.
[[nodiscard]] Causes blame(const Causes& causes, const Strings& last_lines);

}  // namespace podstage
