#pragma once

#include "node/daemons/daemon.h"

// The kubelet reads some of the operator's files itself. These functions go by their content in the daemon's
// generation.
namespace podstage {

struct KubeletPorts {
  std::uint16_t api = 10250;
  std::uint16_t health = 10248;  // 0 if it serves none.
  std::string health_address;
};

// As the kubelet finds them: a flag beats the drop-ins, and a later drop-in an earlier one.
[[nodiscard]] KubeletPorts kubelet_ports(const Root& root, const Daemon& kubelet);

// The daemon's command line. If a file that it names has been changed since, the command names a saved copy instead;
// for the kubelet's drop-ins, a folder of copies is written.
[[nodiscard]] Result<Strings> command_for_recorded_files(const Root& root, const Daemon& daemon);

}  // namespace podstage
