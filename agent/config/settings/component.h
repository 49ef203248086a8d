#pragma once

#include <array>
#include <string_view>

namespace podstage {

enum class Role { server, agent };

[[nodiscard]] constexpr std::string_view name_of(Role role) { return role == Role::server ? "server" : "agent"; }

// The static pods, in the order in which they can start.
enum class Component {
  etcd,
  kube_apiserver,
  kube_controller_manager,
  kube_scheduler,
  cloud_controller_manager,
  kube_proxy,
};

inline constexpr std::array all_components{
    Component::etcd,           Component::kube_apiserver,           Component::kube_controller_manager,
    Component::kube_scheduler, Component::cloud_controller_manager, Component::kube_proxy,
};

[[nodiscard]] constexpr std::string_view name_of(Component component) {
  constexpr std::array names{"etcd",           "kube-apiserver",           "kube-controller-manager",
                             "kube-scheduler", "cloud-controller-manager", "kube-proxy"};
  return names[static_cast<std::size_t>(component)];
}

}  // namespace podstage
