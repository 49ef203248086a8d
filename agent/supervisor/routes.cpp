#include "supervisor/routes.h"

#include "base/crypto.h"
#include "config/settings/labels.h"
#include "join/cluster_config.h"
#include "node/etcd/roster.h"
#include "node/pki/api_access.h"
#include "node/pki/bootstrap.h"
#include "transport/tunnel_message.h"

namespace podstage {
namespace {

using route::Refusal;

constexpr std::string_view node_prefix = "system:node:";
constexpr std::size_t most_addresses = 32;
const Refusal starting{503, "the server is starting, or its Kubernetes API is down"};

struct Caller {
  Strings groups;
  std::string node;  // If a node's certificate has identified it.
};

// Each kind of credential gives a caller, or nothing.
std::optional<Caller> by_password(const Passwords& passwords, std::string_view encoded) {
  const std::string text = from_base64(encoded).value_or("");
  const auto account = cut(text, ':');
  if (!account || account->second.empty()) return std::nullopt;
  if (account->first == "node" && is_same_secret(account->second, passwords.node)) return Caller{{"rke2:agent"}};
  if (account->first == "server" && is_same_secret(account->second, passwords.server)) return Caller{{"rke2:server"}};
  return std::nullopt;
}

std::optional<Caller> by_certificate(const PeerCertificate& certificate) {
  if (certificate.state != PeerCertificate::State::valid) return std::nullopt;
  Caller caller{certificate.organizations};
  if (certificate.common_name.starts_with(node_prefix))
    caller.node = certificate.common_name.substr(node_prefix.size());
  if (!is_valid_node_name(caller.node)) std::erase(caller.groups, "system:nodes");
  return caller;
}

std::optional<Caller> by_bootstrap_token(const ClusterView& cluster, std::string_view text, WallClock::time_point now) {
  if (!is_bootstrap_token(text) || !cluster.tokens.is_current()) return std::nullopt;
  const auto [id, secret] = *cut(text, '.');
  const auto token = cluster.tokens.find(fmt::format("kube-system/bootstrap-token-{}", id));
  if (!token.value_or(BootstrapToken{}).accepts(secret, now)) return std::nullopt;
  return Caller{{"system:bootstrappers"}};
}

// In RKE2's order. The first that succeeds counts.
tl::expected<Caller, Refusal> identify(const Routes& routes, const IncomingRequest& request,
                                       WallClock::time_point now) {
  const std::string header = request.header("authorization");
  const auto [scheme, credential] = cut(header, ' ').value_or(std::pair{"", ""});
  const bool is_bearer = to_lower(scheme) == "bearer";
  std::optional<Caller> caller =
      to_lower(scheme) == "basic" ? by_password(routes.keys.passwords, credential) : std::nullopt;
  if (!caller) caller = by_certificate(request.certificate);
  if (!caller && is_bearer) caller = by_bootstrap_token(routes.cluster, credential, now);
  if (caller) return *caller;
  if (is_bearer && !routes.cluster.tokens.is_current()) return tl::unexpected(starting);
  if (header.empty() && request.certificate.state == PeerCertificate::State::absent) return Caller{};
  return tl::unexpected(Refusal{
      401, header.empty() ? "the certificate is not valid in this cluster" : "the token is wrong, or has expired"});
}

struct Call {
  const Routes& routes;
  const IncomingRequest& request;
  const Caller& caller;
  std::string_view name;  // The last part of the path.
  WallClock::time_point now;
};

Leaf leaf_of(const Call& call, const std::string& node, const Strings& addresses) {
  const std::vector<Leaf> leaves = node_leaves(node, addresses);
  return *std::ranges::find(leaves, call.name, [](const Leaf& leaf) { return certificate_name(leaf.stem); });
}

Decision pong(const Call& /*call*/) { return Reply{.body = "pong"}; }
Decision server_authority(const Call& call) { return Reply{.body = call.routes.keys.server_authority.chain}; }
Decision client_authority(const Call& call) { return Reply{.body = call.routes.keys.client_authority.chain}; }
Decision cluster_config(const Call& call) {
  return Reply{200, encode_cluster_config(call.routes.config), "application/json"};
}
Decision readiness(const Call& call) {
  return call.routes.cluster.nodes.is_current() ? Decision(Reply{.body = "ok"}) : starting;
}
Decision open_tunnel(const Call& call) { return route::OpenTunnel{call.caller.node}; }

Decision api_servers(const Call& call) {
  Strings servers;
  for (const HostPort& server : api_servers_in(call.routes.cluster.endpoints)) servers.push_back(server.text());
  return Reply{200, Json(servers).dump(), "application/json"};
}

// RKE2 would answer a broken request with a private key that all such workers share.
Decision shared_certificate(const Call& call) {
  const auto key = PublicKey::of_request(call.request.body);
  if (!key) return Refusal{400, key.error().problem};
  return call.routes.signed_reply(leaf_of(call, {}, {}), *key, call.now);
}

Decision kubelet_certificate(const Call& call) {
  const std::string node = to_lower(call.request.header("rke2-node-name"));
  const std::string password = call.request.header("rke2-node-password");
  if (!is_valid_node_name(node) || password.empty())
    return Refusal{400, "the request lacks a valid node name or a node password"};
  if (!call.caller.node.empty() && call.caller.node != node) {
    return Refusal{400, fmt::format("the node {} asks for a certificate of {}", call.caller.node, node)};
  }
  if (node == call.routes.config.host.node_name)
    return Refusal{403, fmt::format("{} is the name of this server", node)};
  Strings addresses = split(call.request.header("rke2-node-ip"), ',');
  std::erase(addresses, "");
  if (addresses.size() > most_addresses ||
      !std::ranges::all_of(addresses, [](const std::string& text) { return parse_address(text).has_value(); })) {
    return Refusal{400, fmt::format("the addresses of the node {} are not valid", node)};
  }
  const auto key = PublicKey::of_request(call.request.body);
  if (!key) return Refusal{400, key.error().problem};
  if (!call.routes.cluster.nodes.is_current()) return starting;
  if (!call.caller.node.empty() && !call.routes.cluster.nodes.find(node))
    return Refusal{401, fmt::format("the cluster has no Node {}", node)};
  return route::KubeletCertificate{node, password, leaf_of(call, node, addresses), *key};
}

template <route::AskEtcd::Topic topic>
Decision ask_etcd(const Call& call) {
  return call.routes.keys.etcd_authority ? Decision(route::AskEtcd{topic})
                                         : Refusal{400, "this cluster has an external etcd"};
}

Decision connect(const Call& call) {
  const auto target = parse_host_port(call.request.target);
  return target ? Decision(route::Connect{*target}) : Refusal{400, "the target is not a host and a port"};
}

struct Route {
  std::string_view method;
  std::string_view path;  // Empty for any.
  Strings groups;         // One of them is needed. Empty for anyone.
  Decision (*decide)(const Call&);
};

const Strings workers{"rke2:agent", "system:nodes", "system:bootstrappers"};
const std::array<Route, 15> all_routes{{
    {"GET", "/ping", {}, pong},
    {"GET", "/cacerts", {}, server_authority},
    {"GET", "/v1-rke2/config", workers, cluster_config},
    {"GET", "/v1-rke2/client-ca.crt", workers, client_authority},
    {"GET", "/v1-rke2/server-ca.crt", workers, server_authority},
    {"GET", "/v1-rke2/readyz", workers, readiness},
    {"GET", "/v1-rke2/apiservers", workers, api_servers},
    {"POST", "/v1-rke2/serving-kubelet.crt", workers, kubelet_certificate},
    {"POST", "/v1-rke2/client-kubelet.crt", workers, kubelet_certificate},
    {"POST", "/v1-rke2/client-kube-proxy.crt", workers, shared_certificate},
    {"POST", "/v1-rke2/client-rke2-controller.crt", workers, shared_certificate},
    {"GET", "/v1-rke2/server-bootstrap", {"rke2:server"}, ask_etcd<route::AskEtcd::Topic::bootstrap_data>},
    {"GET", "/db/info", {"rke2:server"}, ask_etcd<route::AskEtcd::Topic::members>},
    {"GET", tunnel_path, {"system:nodes"}, open_tunnel},
    {"CONNECT", {}, {"system:masters"}, connect},
}};

}  // namespace

Reply route::Refusal::reply() const {
  const Json body{{"kind", "Status"},    {"apiVersion", "v1"}, {"metadata", Json::object()},
                  {"status", "Failure"}, {"message", message}, {"code", status}};
  return {status, pretty_json(body), "application/json"};
}

Decision Routes::decide(const IncomingRequest& request, WallClock::time_point now) const {
  const std::string_view path = std::string_view(request.target).substr(0, request.target.find('?'));
  const auto route = std::ranges::find_if(all_routes, [&](const Route& one) {
    return one.method == request.method && (one.path.empty() || one.path == path);
  });
  if (route == all_routes.end()) return Refusal{404, "podstage does not serve this route"};
  const auto caller = route->groups.empty() ? Caller{} : identify(*this, request, now);
  if (!caller) return caller.error();
  if (!route->groups.empty() && std::ranges::find_first_of(route->groups, caller->groups) == route->groups.end()) {
    return Refusal{403, "these credentials do not allow this request"};
  }
  return route->decide({*this, request, *caller, path.substr(path.rfind('/') + 1), now});
}

// Never the files on disk: one that was changed here must not spread.
Result<Reply> Routes::answer(const route::AskEtcd& question, EtcdDialer& etcd) const {
  const auto own = TRY(etcd_access(etcd, config, *keys.etcd_authority)).own;
  if (question.topic == route::AskEtcd::Topic::members) {
    const auto members = TRY(own->members(EtcdClient::View::own, {}));
    return Reply{200, Json{{"members", members}}.dump(), "application/json"};
  }
  const auto entries = TRY(own->list(bootstrap_key(keys.passwords.server), {}));
  if (entries.empty()) return fail("etcd has no bootstrap data for this token yet");
  const BootstrapData data = TRY(decrypt_bootstrap(entries.front().value, keys.passwords.server));
  return Reply{200, encode_bootstrap(data), "application/json"};
}

Reply Routes::signed_reply(const Leaf& leaf, const PublicKey& key, WallClock::time_point now) const {
  const auto certificate =
      sign(leaf.subject, key, leaf.signer.stem == server_ca.stem ? keys.server_authority : keys.client_authority, now);
  return certificate ? Reply{.body = *certificate} : Refusal{500, certificate.error().problem}.reply();
}

}  // namespace podstage
