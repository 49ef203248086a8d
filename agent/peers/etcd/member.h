#pragma once

#include <algorithm>
#include <cstdint>

#include "base/result.h"

namespace podstage {

using MemberId = std::uint64_t;

struct EtcdMember {
  MemberId id = 0;
  std::string name;  // Empty until it has started once, and so are its client URLs.
  Strings peer_urls;
  Strings client_urls;
  bool is_learner = false;

  [[nodiscard]] std::string label() const { return name.empty() && !peer_urls.empty() ? peer_urls.front() : name; }
  // RKE2 names a member after its node, with a random ending.
  [[nodiscard]] std::string node_name() const { return name.substr(0, name.rfind('-')); }
  bool operator==(const EtcdMember&) const = default;
};

using EtcdMembers = std::vector<EtcdMember>;

[[nodiscard]] inline std::ptrdiff_t count_voters(const EtcdMembers& members) {
  return std::ranges::count(members, false, &EtcdMember::is_learner);
}

// Null if there is none.
[[nodiscard]] inline const EtcdMember* find_member(const EtcdMembers& members, MemberId id) {
  const auto found = std::ranges::find(members, id, &EtcdMember::id);
  return found != members.end() ? &*found : nullptr;
}

}  // namespace podstage
