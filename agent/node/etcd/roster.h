#pragma once

#include <optional>

#include "config/host/node_config.h"
#include "peers/etcd/member.h"

namespace podstage {

inline constexpr std::uint16_t etcd_client_port = 2379;
inline constexpr std::uint16_t etcd_peer_port = 2380;

// etcd's members as this server has last heard of them. It tells a new member whom to start with, and an old one whom
// to ask while its own etcd is down.
struct Roster {
  MemberId own_id = 0;
  EtcdMembers members;

  // Null if this server was removed.
  [[nodiscard]] const EtcdMember* own() const { return find_member(members, own_id); }
  [[nodiscard]] EtcdMembers others() const;
  bool operator==(const Roster&) const = default;
};

// In etcd's folder, so it goes when the data goes.
[[nodiscard]] inline fs::path roster_path(const Layout& layout) { return layout.etcd() / "members.json"; }
// Empty if it is missing or damaged: etcd tells it again.
[[nodiscard]] std::optional<Roster> read_roster(const Root& root, const Layout& layout);
[[nodiscard]] Result<> write_roster(const Root& root, const NodeConfig& config, const Roster& roster);

// As in the reply to /db/info. Reading throws on a wrong shape; see decode_json().
void to_json(nlohmann::json& json, const EtcdMember& member);
void from_json(const nlohmann::json& json, EtcdMember& member);

// Without brackets.
[[nodiscard]] std::string host_of(const EtcdMember& member);
[[nodiscard]] std::string own_peer_url(const NodeConfig& config);
// Whether etcd knows this node's member at another address than the node has. Never if etcd-arg names the address.
[[nodiscard]] bool has_moved(const NodeConfig& config, const EtcdMember& own);

// Fails if the member was removed, or is known at another address.
[[nodiscard]] Result<> check_membership(const NodeConfig& config, const Roster& roster);
// Fails if the other members could not record this node's new address without it.
[[nodiscard]] Result<> check_move(const NodeConfig& config, const Roster& roster);

}  // namespace podstage
