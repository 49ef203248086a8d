#pragma once

#include "reconcile/plan/causes.h"
#include "reconcile/plan/observed.h"

namespace podstage {

enum class Action { start, restart, stop };
[[nodiscard]] std::string_view name_of(Action action);

struct FileChange {
  fs::path path;
  std::optional<std::string> before;
  std::optional<std::string> after;
  bool secret = false;  // No part of it may be shown.
};

// Of a static pod, or of containerd or the kubelet.
struct ComponentChange {
  std::string name;
  bool is_pod = true;
  Action action = Action::restart;
  bool drifted = false;  // Someone else edited or removed the manifest.
  Causes causes;
};

// How the node differs from a DesiredNode, and why.
struct Changes {
  bool new_spec = false;
  Causes causes;                       // Of a new spec.
  std::optional<std::string> runtime;  // The one that `bin` is to be switched to.
  std::optional<std::string> old_runtime;
  std::vector<FileChange> files;
  std::vector<ComponentChange> components;  // In the order in which they are changed.

  [[nodiscard]] bool empty() const { return !new_spec && !runtime && files.empty() && components.empty(); }
  [[nodiscard]] const ComponentChange* find(std::string_view name) const;
  // Whether the operator has changed something; drift and due renewals are not pending changes.
  [[nodiscard]] bool has_pending_change() const;
  // That change in a line: "kube-scheduler-arg, release v1.34.3+rke2r1".
  [[nodiscard]] std::string summary() const;
  // "kube-scheduler, kubelet"
  [[nodiscard]] Strings restarts() const;
};

// Does no I/O.
[[nodiscard]] Changes compare(const DesiredNode& node, const Observed& observed, const StoredState& stored);

// "<path> was removed" or "was edited", with the remedy, for each drifted manifest.
[[nodiscard]] std::vector<Error> drift_of(const Changes& changes, const NodeConfig& config);

}  // namespace podstage
