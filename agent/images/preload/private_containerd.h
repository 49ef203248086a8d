#pragma once

#include "base/process.h"
#include "config/host/node_config.h"
#include "images/registry/registries.h"

namespace podstage {

// The node's containerd, run as a child for want of a unit: on the node's socket and data, with a configuration of
// its own in /run. It touches nothing outside `root`, and ends with this object or with podstage.
class PrivateContainerd {
 public:
  // From config.runtime_folder(). Returns once it answers; else the error has its last words.
  [[nodiscard]] static Result<PrivateContainerd> start(const Root& root, const NodeConfig& config,
                                                       const Registries& registries, const std::stop_token& stop);

  // The same, but only if none answers on the node's socket. One that container-runtime-endpoint names must answer.
  [[nodiscard]] static Result<std::optional<PrivateContainerd>> start_if_needed(const Root& root,
                                                                                const NodeConfig& config,
                                                                                const Registries& registries,
                                                                                const std::stop_token& stop);

  PrivateContainerd(PrivateContainerd&&) noexcept;
  PrivateContainerd& operator=(PrivateContainerd&&) noexcept;
  ~PrivateContainerd();

 private:
  struct Running;
  explicit PrivateContainerd(std::unique_ptr<Running> running);
  std::unique_ptr<Running> running_;
};

}  // namespace podstage
