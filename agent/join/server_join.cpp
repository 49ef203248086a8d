#include "join/server_join.h"

#include "base/files.h"
#include "base/json.h"
#include "join/cluster_config.h"
#include "join/peer_port.h"
#include "join/supervisor_client.h"
#include "members/quorum.h"
#include "node/etcd/data.h"
#include "node/pki/bootstrap.h"
#include "node/pki/planner.h"
#include "node/pods/etcd_config.h"

namespace podstage {
namespace {

// A load balancer's address may be on this node too, but is never the node's own.
bool names_itself(const NodeConfig& server) {
  const std::string& host = server.settings.server->host;
  Strings names = server.certified_addresses();
  names.insert(names.end(), {server.host.node_name, server.host.base_name, "localhost", "127.0.0.1", "::1"});
  const auto address = parse_address(host);
  return has_item(names, address ? address->text() : host) ||
         (!address && host.starts_with(server.host.base_name + '.'));
}

// The route `config` is for workers, so a server asks with their password.
Result<> compare_with(Http& http, const HostPort& other, const NodeConfig& server, const std::string& passwd,
                      const std::string& authority, const std::stop_token& stop) {
  const JoinIdentity identity{.token = JoinToken{.secret = Passwords::parse(passwd).node},
                              .server_authority = authority};
  return compare_cluster_config(
      server, TRY(TRY(SupervisorClient::trust(http, other, server, identity, stop)).get("config")), other.host);
}

class ServerJoin {
 public:
  ServerJoin(Http& http, const Root& root, const NodeConfig& server, EtcdDialer& etcd, const Reporter& reporter,
             const std::stop_token& stop)
      : http_(http), root_(root), server_(server), etcd_(etcd), reporter_(reporter), stop_(stop) {}

  Result<JoinChange> run() {
    if (before_) TRY(require_etcd_data(root_, layout_, /*has_run=*/false));
    if (before_ && before_->others().empty()) return JoinChange::nothing;
    std::vector<HostPort> servers;
    for (const EtcdMember& member : before_.value_or(Roster{}).others())
      servers.push_back({host_of(member), supervisor_port});
    if (!names_itself(server_)) {
      servers.insert(servers.begin(), {server_.settings.server->host, server_.settings.server->port});
    } else if (servers.empty()) {
      // The same cloud-init serves the first server, and one that replaces it later.
      for (const std::string& caller : TRY(callers_on({server_.host.addresses.front(), etcd_peer_port}, stop_)))
        servers.push_back({caller, supervisor_port});
      if (servers.empty()) return found_cluster();
    }
    std::optional<Error> first_error;
    for (const HostPort& server : servers) {
      const auto joined = join_through(server);
      if (joined) return joined;
      if (!first_error) first_error = joined.error();
    }
    return fail(*first_error);
  }

 private:
  Result<JoinChange> found_cluster() {
    TRY(require_etcd_data(root_, layout_, /*has_run=*/false));
    TRY(write_roster(root_, server_, {1, {{.id = 1, .peer_urls = {own_peer_url(server_)}}}}));
    reporter_.info(event::joined,
                   "`server` names this node, and no etcd member calls it, so it is the first server of a new cluster");
    return JoinChange::membership;
  }

  [[nodiscard]] Result<JoinIdentity> identity() const {
    const Token& given = server_.settings.token;
    const auto token = parse_join_token(TRY(read_token(root_, given)));
    if (token && token->kind == JoinToken::Kind::password && !token->secret.empty())
      return JoinIdentity{.token = *token, .user = "server"};
    return fail({given.file.empty() ? server_.settings.origin("token") : Origin{given.file},
                 "cannot join (token): a server needs the cluster's own token",
                 "set `token` to server/token in another server's data folder"});
  }

  Result<JoinChange> join_through(const HostPort& server) {
    const SupervisorClient client = TRY(SupervisorClient::trust(http_, server, server_, TRY(identity()), stop_));
    const auto at_stage = [&](std::string_view stage) {
      return [&client, stage](const Error& error) {
        Error told = client.failure(stage, error.problem, error.remedy, error.kind).value();
        told.origin = error.origin;
        return told;
      };
    };
    BootstrapData keys = TRY(decode_bootstrap(TRY(client.get("server-bootstrap"))).map_error(at_stage("reply")));
    TRY(compare_with(http_, server, server_, keys["PasswdFile"].content, keys["ServerCA"].content, stop_)
            .map_error([&](const Error& error) {
              return error.kind == ErrorKind::invalid ? at_stage("settings")(error) : error;
            }));
    const auto read_members = [](const Json& json) -> Result<EtcdMembers> {
      return json.at("members").get<EtcdMembers>();
    };
    const EtcdMembers members =
        TRY(decode_json(TRY(client.get("/db/info")), "etcd's members", read_members).map_error(at_stage("reply")));

    Authority authority{.chain = keys["ETCDServerCA"].content};
    authority.certificate = TRY(Certificate::parse(authority.chain, "etcd's CA"));
    authority.key = TRY(PrivateKey::parse(keys["ETCDServerCAKey"].content, "etcd's CA"));
    EtcdAccess access = TRY(etcd_access(etcd_, server_, authority));
    access.own = nullptr;
    const auto roster = TRY(take_place(access, members).map_error(at_stage("etcd")));
    if (!roster || roster == before_) return JoinChange::nothing;

    TRY(adopt_bootstrap_files(root_, layout_, keys));
    TRY(write_roster(root_, server_, *roster));
    if (!before_)
      reporter_.info(
          event::joined,
          fmt::format("joined the cluster through {}; etcd gets its vote when it has caught up", server.text()));
    return JoinChange::membership;
  }

  [[nodiscard]] bool is_here(const EtcdMember& member) const {
    return parse_address(host_of(member)) == server_.host.addresses.front();
  }

  // Empty if etcd has started meanwhile.
  Result<std::optional<Roster>> take_place(const EtcdAccess& access, EtcdMembers others) {
    std::erase_if(others, std::bind_front(&ServerJoin::is_here, this));
    const Quorum quorum = TRY(reach_quorum(access, others, stop_));
    if (has_etcd_log(root_, layout_)) return std::nullopt;
    const auto own = std::ranges::find_if(quorum.members, std::bind_front(&ServerJoin::is_here, this));
    const bool has_place = own != quorum.members.end() && own->name.empty();  // From an attempt before.
    if (has_place && before_) return Roster{own->id, quorum.members};
    for (const EtcdMember& member : quorum.members) {
      if (!is_here(member)) TRY(check_other(member));
    }
    warn_of_other_source(quorum.members);
    TRY(forget_old_etcd());
    if (has_place) return Roster{own->id, quorum.members};
    if (own != quorum.members.end()) TRY(remove_predecessor(access, quorum, *own));

    auto members = quorum.client->add_learner(own_peer_url(server_), stop_);
    if (!members) {
      return fail(members.error().kind, members.error().problem,
                  "podstage keeps trying, as servers join one at a time; if this lasts, look for a member that is down "
                  "with `podstage etcd members`, and delete its Node");
    }
    const auto added = std::ranges::find_if(*members, std::bind_front(&ServerJoin::is_here, this));
    if (added == members->end()) return fail("etcd does not list the member that it has just added");
    return Roster{added->id, *members};
  }

  [[nodiscard]] Result<> check_other(const EtcdMember& member) const {
    if (const std::string& name = server_.host.base_name; member.node_name() == name) {
      return fail(fmt::format("the server {} is a member already, at {}, and this node has the address {}", name,
                              host_of(member), server_.host.addresses.front().text()),
                  fmt::format("give this node another `node-name`; or, if that machine is gone, run `kubectl delete "
                              "node {}` on a server",
                              name));
    }
    if (member.is_learner ||
        std::ranges::any_of(member.peer_urls, [&](const std::string& url) { return is_peer_port_open(url, stop_); }))
      return {};
    return fail(ErrorKind::unreachable,
                fmt::format("the member {} does not answer at {}, so this node was not added", member.node_name(),
                            join(member.peer_urls, ", ")),
                "open the ports 2379 and 2380 between the servers; if that server is gone, delete its Node");
  }

  // etcd compares a caller's address with its certificate. Only a warning, as a name there may resolve to that address.
  void warn_of_other_source(const EtcdMembers& members) const {
    const Strings certified = server_names(server_).value_or(Strings{});
    for (const EtcdMember& member : members) {
      const auto source = source_address_for({host_of(member), etcd_peer_port});
      if (!source || has_item(certified, source->text())) continue;
      const Error warning{.problem = fmt::format(
                              "etcd may refuse this server: its address is {}, but its connections to {} come from {}",
                              server_.host.addresses.front().text(), host_of(member), source->text()),
                          .remedy = fmt::format("add {} to `tls-san` on this server", source->text())};
      return reporter_.notice({Notice::Level::warning, event::join_failed, warning, {}, Notice::Repeat::once});
    }
  }

  // The kubelet would start etcd as it was set up for its last life, perhaps as a new cluster.
  [[nodiscard]] Result<> forget_old_etcd() const {
    if (before_) return {};
    TRY(remove_path(root_.entry(manifest_path(layout_, Component::etcd))));
    TRY(remove_path(root_.entry(etcd_config_file(layout_))));
    return forget_etcd_data(root_, layout_);
  }

  // The member that this server was before it lost its data. A member that has forgotten its votes must not go on.
  [[nodiscard]] Result<> remove_predecessor(const EtcdAccess& access, const Quorum& quorum,
                                            const EtcdMember& old) const {
    if (access.of(old)->status(stop_)) {
      return fail(fmt::format("the member {} still runs at this node's address {}", old.name, host_of(old)),
                  "run `podstage-stop-pods`, and start podstage again; or, if another machine has the same address, "
                  "correct node-ip");
    }
    TRY(quorum.client->remove_member(old.id, stop_));
    reporter_.info(
        event::member_changed,
        fmt::format("removed the etcd member {}, which had this node's address and has lost its data", old.name));
    return {};
  }

  Http& http_;
  const Root& root_;
  const NodeConfig& server_;
  EtcdDialer& etcd_;
  const Reporter& reporter_;
  const std::stop_token& stop_;
  const Layout& layout_ = server_.layout();
  const std::optional<Roster> before_ = read_roster(root_, layout_);
};

}  // namespace

Result<JoinChange> join_as_server(Http& http, const Root& root, const NodeConfig& server, EtcdDialer& etcd,
                                  const Reporter& reporter, const std::stop_token& stop) {
  if (!server.joins_etcd() || has_etcd_data(root, server.layout())) return JoinChange::nothing;
  return ServerJoin(http, root, server, etcd, reporter, stop).run();
}

Result<> compare_with_other_servers(Http& http, const Root& root, const NodeConfig& server,
                                    const std::stop_token& stop) {
  const Layout& layout = server.layout();
  const auto roster = read_roster(root, layout);
  std::vector<HostPort> others;
  for (const EtcdMember& member : roster.value_or(Roster{}).others())
    others.push_back({host_of(member), supervisor_port});
  if (const auto& url = server.settings.server; url && !roster) others.push_back({url->host, url->port});
  Result<> compared;
  for (const HostPort& other : others) {
    compared = compare_with(http, other, server, read_file(root / (layout.cred() / "passwd")).value_or(""),
                            read_file(root / (layout.tls() / "server-ca.crt")).value_or(""), stop);
    if (compared || compared.error().kind == ErrorKind::invalid) break;
  }
  return compared;
}

}  // namespace podstage
