#pragma once

#include "config/settings/settings.h"

// Kubernetes' rules for labels and taints.
namespace podstage {

// "a=b,c=d"
[[nodiscard]] std::vector<Label> parse_labels(std::string_view text);
// Of a label or a taint.
[[nodiscard]] Result<> check_label_syntax(const Label& label);
// Also, whether a kubelet may give it to its own Node.
[[nodiscard]] Result<> check_node_label(const Label& label);

}  // namespace podstage
