#pragma once

#include "peers/containerd/client.h"

// The kubelet's view of containerd.
namespace podstage {

struct Sandbox {
  std::string id;
  std::string name;  // The pod's; a static pod's ends in "-<node name>".
  std::string namespace_name;
  std::string uid;
  bool ready = false;
  WallClock::time_point created;
};

struct Container {
  enum class State { created, running, exited, unknown };

  std::string id;
  std::string pod_uid;
  std::string name;
  unsigned attempt = 0;  // Its restart count.
  State state = State::unknown;
  WallClock::time_point created;
};

struct ContainerStatus {
  int exit_code = 0;
  std::string reason;   // "Error", "OOMKilled", "StartError"
  std::string message;  // Why it could not start.
  fs::path log_path;    // As the node sees it.
};

// CRI comes up a moment after containerd. Fails at once, with the cause, if its plugin did not load.
[[nodiscard]] Result<> wait_for_cri(const Containerd& containerd, Duration timeout);

// Both newest first.
struct CriPods {
  std::vector<Sandbox> sandboxes;
  std::vector<Container> containers;
};

// The boundary to the pods. `socket` is this process's path. For any thread.
class Cri {
 public:
  virtual ~Cri() = default;
  [[nodiscard]] virtual Result<> ping(const fs::path& socket, const std::stop_token& stop) = 0;
  [[nodiscard]] virtual Result<CriPods> list(const fs::path& socket, const std::stop_token& stop) = 0;
  [[nodiscard]] virtual Result<ContainerStatus> status(const fs::path& socket, const std::string& container,
                                                       const std::stop_token& stop) = 0;
  // Kills its containers first. One that is gone already is fine.
  [[nodiscard]] virtual Result<> remove(const fs::path& socket, const std::string& sandbox,
                                        const std::stop_token& stop) = 0;
};

// It connects anew for each call, as containerd may have been restarted since the last.
[[nodiscard]] Cri& containerd_cri();

// For one server, in place of all the credentials in containerd's configuration.
struct PullLogin {
  std::string server;  // A URL.
  std::string username;
  std::string password;
  std::string auth;
  std::string identity_token;
};

// With containerd's mirrors. Also unpacks it.
[[nodiscard]] Result<> pull_image(const Containerd& containerd, const std::string& name,
                                  const std::optional<PullLogin>& login);

}  // namespace podstage
