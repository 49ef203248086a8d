#pragma once

#include <variant>

#include "base/clock.h"
#include "config/release/reference.h"
#include "node/daemons/daemon.h"

// What a pass can do to a node. Each step is idempotent, so a pass that was cut short is finished by the next.
// To add one: a struct here, its place in plan.cpp, and what it does in apply/executor.cpp.
namespace podstage {
namespace step {

// A check of a component that was down before the change would only hold the pass up.
enum class When { always, if_guarded };

struct UnpackRuntime {
  static constexpr std::string_view kind = "unpack-runtime";
  std::string id;
  [[nodiscard]] std::string text() const { return "unpack the runtime " + id; }
};

// Waits for the whole import.
struct ImportImages {
  static constexpr std::string_view kind = "import-images";
  std::vector<Reference> required;  // The pass fails without these. Another one the kubelet may still pull.
  [[nodiscard]] static std::string text() { return "import the images"; }
};

struct AwaitTurn {
  static constexpr std::string_view kind = "await-turn";
  bool replaces_etcd = false;  // Otherwise only the API server.
  [[nodiscard]] static std::string text() {
    return "wait until the other servers are healthy, and it is this one's turn";
  }
};

struct TakeSnapshot {
  static constexpr std::string_view kind = "take-snapshot";
  [[nodiscard]] static std::string text() { return "take a snapshot of etcd"; }
};

// Lets the import begin, and goes on.
struct StartImport {
  static constexpr std::string_view kind = "start-import";
  [[nodiscard]] static std::string text() { return "start to import the images"; }
};

struct AwaitImage {
  static constexpr std::string_view kind = "await-image";
  enum class Limit { one_attempt, none };
  Reference image;
  Limit limit = Limit::one_attempt;
  When when = When::always;
  [[nodiscard]] std::string text() const { return "wait for the image " + image.canonical(); }
};

// Otherwise the kubelet would try to pull one, fail, and hold its pod back.
struct AwaitAddOns {
  static constexpr std::string_view kind = "await-add-ons";
  [[nodiscard]] static std::string text() { return "wait for the images of the release's add-ons"; }
};

struct WriteCredentials {
  static constexpr std::string_view kind = "write-credentials";
  std::size_t count = 0;
  [[nodiscard]] std::string text() const {
    return fmt::format("write {} with certificates, keys or tokens", counted(count, "file"));
  }
};

struct MakeFolders {
  static constexpr std::string_view kind = "make-folders";
  [[nodiscard]] static std::string text() { return "make the folders that are missing"; }
};

struct WriteFile {
  static constexpr std::string_view kind = "write-file";
  ManagedFile file;
  [[nodiscard]] std::string text() const { return "write " + file.path.native(); }
};

struct RemoveFile {
  static constexpr std::string_view kind = "remove-file";
  fs::path path;
  [[nodiscard]] std::string text() const { return "remove " + path.native(); }
};

struct SetUpKernel {
  static constexpr std::string_view kind = "set-up-kernel";
  [[nodiscard]] static std::string text() { return "load the kernel modules and set the sysctls"; }
};

struct ActivateRuntime {
  static constexpr std::string_view kind = "activate-runtime";
  std::string id;
  [[nodiscard]] std::string text() const { return "switch the link `bin` to the runtime " + id; }
};

struct ConfigureDaemon {
  static constexpr std::string_view kind = "configure-unit";
  Daemon daemon;
  [[nodiscard]] std::string text() const { return "write the configuration of " + daemon.name; }
};

struct StartDaemon {
  static constexpr std::string_view kind = "start-unit";
  Daemon daemon;
  bool is_running = false;
  [[nodiscard]] std::string text() const { return (is_running ? "restart " : "start ") + daemon.name; }
};

struct CheckDaemon {
  static constexpr std::string_view kind = "check-unit";
  Daemon daemon;
  Duration stable_for{};
  When when = When::always;
  [[nodiscard]] std::string text() const { return fmt::format("check that {} is healthy", daemon.name); }
};

// While the API server is down, a kubelet never lets go of a pod that it has known, and holds the successor back.
// A new kubelet has not known it.
struct RestartKubelet {
  static constexpr std::string_view kind = "restart-kubelet";
  [[nodiscard]] static std::string text() { return "restart kubelet, so that it forgets the old pod"; }
};

struct WritePod {
  static constexpr std::string_view kind = "write-pod";
  enum class Reason { first_boot, added, changed, drifted };
  std::string pod;
  Reason reason = Reason::changed;
  [[nodiscard]] std::string text() const { return "write the manifest of " + pod; }
};

struct RemovePod {
  static constexpr std::string_view kind = "remove-pod";
  std::string pod;
  [[nodiscard]] std::string text() const { return "remove the manifest of " + pod; }
};

// A kubelet would take over ten seconds to replace it. Without the API for that long, the controllers exit.
struct EndOldPod {
  static constexpr std::string_view kind = "end-old-pod";
  std::string pod;
  [[nodiscard]] std::string text() const { return "end the old " + pod; }
};

struct AwaitPodEnd {
  static constexpr std::string_view kind = "await-pod-end";
  std::string pod;
  std::string successor;  // The uid of one that may run meanwhile.
  [[nodiscard]] std::string text() const {
    return fmt::format("wait until {}{} has ended", successor.empty() ? "" : "the old ", pod);
  }
};

// With a limit, and an exit is a fault at once.
struct CheckPod {
  static constexpr std::string_view kind = "check-pod";
  std::string pod;
  Duration stable_for{};
  When when = When::always;
  [[nodiscard]] std::string text() const { return fmt::format("check that {} is healthy", pod); }
};

// With no limit: on a node that boots, they may be waiting for other nodes.
struct AwaitPods {
  static constexpr std::string_view kind = "await-pods";
  Strings pods;
  [[nodiscard]] std::string text() const { return "wait for " + join(pods, ", "); }
};

struct AwaitRights {
  static constexpr std::string_view kind = "await-rights";
  [[nodiscard]] static std::string text() { return "wait until the cloud controller has its rights in the cluster"; }
};

// Before it starts a new etcd, the kubelet replaces its mirror pod through the local API server, which hangs for
// minutes without that etcd. So the API server's manifest waits outside pod-manifests meanwhile.
struct ParkApiServer {
  static constexpr std::string_view kind = "park-api-server";
  [[nodiscard]] static std::string text() { return "stop kube-apiserver while etcd is replaced"; }
};

// Puts that manifest back, unless a new one has taken its place.
struct UnparkApiServer {
  static constexpr std::string_view kind = "unpark-api-server";
  [[nodiscard]] static std::string text() { return "let kube-apiserver run again"; }
};

}  // namespace step

using Step =
    std::variant<step::UnpackRuntime, step::ImportImages, step::AwaitTurn, step::TakeSnapshot, step::StartImport,
                 step::AwaitImage, step::AwaitAddOns, step::EndOldPod, step::WriteCredentials, step::MakeFolders,
                 step::WriteFile, step::RemoveFile, step::SetUpKernel, step::ActivateRuntime, step::ConfigureDaemon,
                 step::StartDaemon, step::CheckDaemon, step::RestartKubelet, step::WritePod, step::RemovePod,
                 step::AwaitPodEnd, step::CheckPod, step::AwaitPods, step::AwaitRights, step::ParkApiServer,
                 step::UnparkApiServer>;
using Steps = std::vector<Step>;

[[nodiscard]] std::string_view kind_of(const Step& step);
[[nodiscard]] std::string describe(const Step& step);

}  // namespace podstage
