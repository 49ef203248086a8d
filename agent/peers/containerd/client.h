#pragma once

#include <memory>

#include "base/clock.h"

namespace podstage {

class Channel;

// One connection to containerd, for any number of threads. It is not made again once it breaks.
// The functions that use it are in the other headers of this folder, one for each service.
class Containerd {
 public:
  struct Options {
    Duration wait_for_start{};                    // How long to wait for a containerd that is starting.
    Duration timeout = std::chrono::seconds(60);  // For each call that moves no image data.
  };

  // `socket` is this process's path, of any length. `stop` also ends every later call.
  [[nodiscard]] static Result<Containerd> connect(const fs::path& socket, const std::stop_token& stop,
                                                  const Options& options);
  [[nodiscard]] static Result<Containerd> connect(const fs::path& socket, const std::stop_token& stop = {});

  // As containerd gave it, such as "v2.1.5-k3s1".
  [[nodiscard]] const std::string& version() const { return version_; }
  // Fails if containerd has gone away since.
  [[nodiscard]] Result<> ping() const;

  [[nodiscard]] const Channel& channel() const { return *channel_; }

 private:
  friend class Lease;
  explicit Containerd(std::shared_ptr<const Channel> channel) : channel_(std::move(channel)) {}

  std::shared_ptr<const Channel> channel_;
  std::string version_;
};

struct Plugin {
  std::string type;  // "io.containerd.snapshotter.v1"
  std::string id;    // "overlayfs"
  // Why it did not load; empty if it did. With `skipped`, it merely does not apply to this machine.
  std::string error;
  bool skipped = false;
};

[[nodiscard]] Result<std::vector<Plugin>> list_plugins(const Containerd& containerd);

}  // namespace podstage
