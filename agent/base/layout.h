#pragma once

#include "base/result.h"

namespace podstage {

// RKE2's places on disk, as the node sees them.
struct Layout {
  fs::path data_dir = "/var/lib/rancher/rke2";

  [[nodiscard]] fs::path bin() const { return data_dir / "bin"; }
  [[nodiscard]] fs::path runtimes() const { return data_dir / "data"; }
  [[nodiscard]] fs::path state() const { return data_dir / "podstage"; }
  // Copies of the operator's files that generations depend on, each named by its SHA-256.
  [[nodiscard]] fs::path saved_files() const { return state() / "files"; }

  [[nodiscard]] fs::path agent() const { return data_dir / "agent"; }
  [[nodiscard]] fs::path images() const { return agent() / "images"; }
  [[nodiscard]] fs::path pod_manifests() const { return agent() / "pod-manifests"; }
  [[nodiscard]] fs::path containerd_root() const { return agent() / "containerd"; }
  [[nodiscard]] fs::path containerd_etc() const { return agent() / "etc/containerd"; }

  [[nodiscard]] fs::path server() const { return data_dir / "server"; }
  [[nodiscard]] fs::path manifests() const { return server() / "manifests"; }
  [[nodiscard]] fs::path tls() const { return server() / "tls"; }
  [[nodiscard]] fs::path cred() const { return server() / "cred"; }
  [[nodiscard]] fs::path etcd() const { return server() / "db/etcd"; }
  [[nodiscard]] fs::path snapshots() const { return server() / "db/snapshots"; }

  bool operator==(const Layout&) const = default;
};

inline constexpr std::string_view rke2_etc = "/etc/rancher/rke2";
inline constexpr std::string_view containerd_state = "/run/k3s/containerd";
inline constexpr std::string_view containerd_socket = "/run/k3s/containerd/containerd.sock";

}  // namespace podstage
