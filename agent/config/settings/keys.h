#pragma once

#include <span>

#include "base/result.h"
#include "config/settings/component.h"

namespace podstage {

enum class KeyType { text, boolean, integer, duration, list };

// What reads a key. The first six bits follow Component.
namespace feeds {
inline constexpr unsigned nothing = 0;  // Its job is left to RKE2.
inline constexpr unsigned etcd = 1U << 0;
inline constexpr unsigned apiserver = 1U << 1;
inline constexpr unsigned controller_manager = 1U << 2;
inline constexpr unsigned scheduler = 1U << 3;
inline constexpr unsigned cloud_controller = 1U << 4;
inline constexpr unsigned proxy = 1U << 5;
inline constexpr unsigned kubelet = 1U << 6;
inline constexpr unsigned containerd = 1U << 7;
inline constexpr unsigned images = 1U << 8;
inline constexpr unsigned credentials = 1U << 9;
inline constexpr unsigned podstage = 1U << 10;
inline constexpr unsigned link = 1U << 11;
inline constexpr unsigned supervisor = 1U << 12;
}  // namespace feeds

// One row drives files, flags, variables, --help, the reference page and the JSON Schema.
struct Key {
  std::string_view name;
  KeyType type = KeyType::text;
  unsigned feeds = feeds::nothing;
  std::string_view help;
  std::string_view fallback;   // The default; in parentheses if it is worked out later.
  std::string_view variables;  // Comma-separated; the first that is set counts.
  std::string_view choices;    // Comma-separated; empty if any value will do.
  std::string_view alias;
  bool agent = false;  // Agents have it too.
  bool secret = false;

  [[nodiscard]] bool is_for(Role role) const { return agent || role == Role::server; }
  // "etcd", "kube-apiserver", ..., "kubelet", "containerd", "images", "credentials", "podstage", "link",
  // "supervisor"
  [[nodiscard]] Strings consumers() const;
};

// Sorted by name.
[[nodiscard]] std::span<const Key> all_keys();
// By name or alias; nullptr if there is none.
[[nodiscard]] const Key* find_key(std::string_view name);
// Whether `key` can change `consumer`, which is a static pod's name, or that of a daemon.
[[nodiscard]] bool key_feeds(std::string_view key, std::string_view consumer);

}  // namespace podstage
