#include "node/etcd/roster.h"

#include "base/json.h"
#include "base/managed_file.h"
#include "base/net/http.h"

namespace podstage {
namespace {

Failure moved_member(const NodeConfig& config, const EtcdMember& own, std::string_view reason,
                     std::string_view way_out) {
  return fail({config.settings.origin("node-ip"),
               fmt::format("etcd knows this server at {}, but its address is now {}, and {}", host_of(own),
                           config.host.addresses.front().text(), reason),
               fmt::format("give the node the address {} again; or {}", host_of(own), way_out)});
}

}  // namespace

EtcdMembers Roster::others() const {
  EtcdMembers rest = members;
  std::erase_if(rest, [&](const EtcdMember& member) { return member.id == own_id; });
  return rest;
}

std::optional<Roster> read_roster(const Root& root, const Layout& layout) {
  const std::string text = read_guarded(root, roster_path(layout), mib).value_or(std::nullopt).value_or("");
  const auto roster = decode_json(text, {}, [](const Json& json) -> Result<Roster> {
    return Roster{json.at("own"), json.at("members")};
  });
  return roster ? std::optional{*roster} : std::nullopt;
}

Result<> write_roster(const Root& root, const NodeConfig& config, const Roster& roster) {
  const Json json{{"own", roster.own_id}, {"members", roster.members}};
  TRY(ensure_file(root,
                  {.path = roster_path(config.layout()), .content = pretty_json(json), .owner = config.etcd_owner()}));
  return {};
}

void to_json(Json& json, const EtcdMember& member) {
  json = {{"ID", member.id}, {"peerURLs", member.peer_urls}};
  if (!member.name.empty()) json["name"] = member.name;
  if (!member.client_urls.empty()) json["clientURLs"] = member.client_urls;
  if (member.is_learner) json["isLearner"] = true;
}

void from_json(const Json& json, EtcdMember& member) {
  member.id = json.at("ID");
  member.name = json.value("name", "");
  member.peer_urls = json.value("peerURLs", Strings{});
  member.client_urls = json.value("clientURLs", Strings{});
  member.is_learner = json.value("isLearner", false);
}

std::string host_of(const EtcdMember& member) {
  const std::string host = member.peer_urls.empty() ? "" : parse_url(member.peer_urls.front()).value_or(Url{}).host;
  return host.starts_with('[') ? host.substr(1, host.size() - 2) : host;
}

std::string own_peer_url(const NodeConfig& config) {
  return "https://" + SocketAddress{config.host.addresses.front(), etcd_peer_port}.text();
}

bool has_moved(const NodeConfig& config, const EtcdMember& own) {
  const Arguments& arguments = config.settings.of(Component::etcd).arguments;
  const bool is_by_hand = find_argument(arguments, "initial-advertise-peer-urls") != nullptr ||
                          find_argument(arguments, "listen-peer-urls") != nullptr;
  return !is_by_hand && parse_address(host_of(own)) != config.host.addresses.front();
}

Result<> check_membership(const NodeConfig& config, const Roster& roster) {
  if (roster.own() == nullptr) {
    return fail("this server was removed from etcd, so its control plane cannot run",
                fmt::format("to join again, run `podstage-stop-pods`, move {} away, set `server` to another server, "
                            "and start podstage-server",
                            config.layout().etcd()));
  }
  if (!has_moved(config, *roster.own())) return {};
  return moved_member(
      config, *roster.own(), "the members have not recorded that yet",
      "bring more than half of the servers up at their old addresses, and podstage continues by itself");
}

Result<> check_move(const NodeConfig& config, const Roster& roster) {
  if (roster.own() == nullptr || !has_moved(config, *roster.own()) || count_voters(roster.members) != 2) return {};
  return moved_member(
      config, *roster.own(), "the one other server cannot record that alone",
      "add a third server first; or run `podstage server --cluster-reset` on one server, and join the other again");
}

}  // namespace podstage
