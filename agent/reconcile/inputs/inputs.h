#pragma once

#include "reconcile/state/store.h"

namespace podstage {

// Who asks, and with what.
struct InputSources {
  Root root;
  std::optional<Role> role;
  std::optional<std::string> config;
  KeyValues flags;
  Environment environment;               // A shell's. It gives keys, but never proxies.
  std::optional<ServiceRecord> service;  // The service's own, in place of the recorded one.
  bool may_use_network = false;          // For the node name. Read-only commands take the recorded one.
};

// Everything that a command knows before it looks at the node's files.
struct Inputs {
  Root root;
  Store store;
  StoredState stored;
  MergedConfig merged;
  Diagnostics diagnostics;
  NodeConfig config;
  std::string release_source;
};

// The same in a shell as in the service. Faults of the configuration are in `diagnostics`, with defaults standing in;
// it fails only if podstage's own state cannot be read.
[[nodiscard]] Result<Inputs> gather_inputs(const InputSources& request);
// Also fails on the first such fault.
[[nodiscard]] Result<Inputs> gather_valid_inputs(const InputSources& request);

// The settings of a generation, which stores no secrets, with those that the operator's files have now.
[[nodiscard]] NodeConfig config_with_secrets(const InputSources& request, const NodeSpec& spec);

// The files whose change can change the result. Paths are as the node sees them, and need not exist.
[[nodiscard]] std::vector<fs::path> input_paths(const InputSources& request, const Inputs& inputs);

}  // namespace podstage
