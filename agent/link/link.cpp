#include "link/link.h"

#include "base/crypto.h"
#include "base/log_once.h"
#include "join/known_servers.h"
#include "link/server.h"
#include "link/targets.h"
#include "node/pki/api_access.h"
#include "transport/status_socket.h"

namespace podstage {
namespace {

using Service = LinkedPeer::Service;
using State = LinkedPeer::State;

constexpr std::size_t most_relayed = 4096;
// An API server that restarts leaves the list for a moment.
constexpr std::chrono::seconds settling_time{3};

class Link {
 public:
  Link(Root root, NodeConfig config, Reporter reporter)
      : root_(std::move(root)), config_(std::move(config)), reporter_(std::move(reporter)) {}

  Result<> start() {
    if (!config_.is_server()) {
      const IpAddress loopback = *parse_address(config_.api_relay().host);
      for (const auto& [service, port] :
           {std::pair{Service::api, config_.api_relay().port}, {Service::supervisor, config_.settings.relay_port}}) {
        TRY(listen_on({loopback, port}, most_relayed,
                      [this, service = service](SharedStream client, const std::string& /*peer*/) {
                        return relay(service, std::move(client));
                      }));
      }
      listed_ = read_known_servers(root_, config_);
    }
    TRY(serve_status(root_, link_name, [this] { return status(); }));
    add({first_.host, api_port}, first_.port);
    add_listed();
    drop_unlisted();
    list_thread_ = std::jthread([this](const std::stop_token& stop) { follow_list(stop); });
    if (config_.settings.egress_mode == EgressMode::pod) {
      pods_.follow([this] { return api(); },
                   {.collection = "/api/v1/pods", .fields = "spec.nodeName=" + config_.host.node_name});
    }
    return {};
  }

 private:
  [[nodiscard]] fs::path file(std::string_view name) const { return root_ / (config_.layout().agent() / name); }
  [[nodiscard]] KubeClient api() const {
    return api_client(*http_, root_, config_, config_.layout().agent() / "client-rke2-controller");
  }
  [[nodiscard]] bool is_listed(const std::string& host) const {
    return std::ranges::count(listed_, host, &HostPort::host) > 0;
  }

  [[nodiscard]] Result<TlsContext> tls() const {
    TlsSettings settings;
    settings.chain = TRY(read_file(file("client-kubelet.crt")));
    settings.key = TRY(read_file(file("client-kubelet.key")));
    settings.peer_authorities = TRY(read_file(file("server-ca.crt")));
    return client_context(settings);
  }

  // On its own thread. The supervisor knows the list also where the host in `server` has no port 6443.
  void follow_list(const std::stop_token& stop) {
    const auto tell = [this](std::set<HostPort> servers) {
      post([this, servers = std::move(servers)] { take_list(servers); });
    };
    const HostPort supervisor =
        config_.is_server() ? first_ : HostPort{config_.api_relay().host, config_.settings.relay_port};
    const HttpRequest request{.url = fmt::format("https://{}/v1-rke2/apiservers", supervisor.text()),
                              .tls = {{file("server-ca.crt")}, file("client-kubelet.crt"), file("client-kubelet.key")}};
    Mirror<ApiEndpoints> slices;
    do {
      std::ignore = catching([&] {
        const auto response = http_request(request, stop);
        if (response && response->ok()) tell(servers_in(parse_json(response->body, {}).value_or(Json())));
        return slices.watch(
            api(), ApiEndpoints::selection(), [&] { tell(api_servers_in(slices)); }, stop);
      });
    } while (pause_for(std::chrono::seconds(3), stop));
  }

  void take_list(const std::set<HostPort>& servers) {
    if (servers.empty() || servers == listed_) return;
    listed_ = servers;
    add_listed();
    settling_.emplace(settling_time, [this] { drop_unlisted(); });
    if (config_.is_server()) return;
    if (const auto saved = write_known_servers(root_, config_, listed_); !saved)
      reporter_.warning(event::none, saved.error());
  }

  void add(const HostPort& api, std::uint16_t supervisor) {
    auto& peer = peers_[api];
    if (peer) return;
    peer = std::make_shared<LinkedPeer>(shared_, api, supervisor);
    peer->start();
  }

  void add_listed() {
    for (const HostPort& server : listed_) add(server, supervisor_port);
  }

  void drop_unlisted() {
    std::erase_if(peers_, [&](const auto& entry) {
      const auto& [api, peer] = entry;
      if (listed_.contains(api) || api == HostPort{first_.host, api_port}) return false;
      reporter_.info(event::none, fmt::format("{} is no longer a server of this cluster", api.host));
      peer->retire();
      return true;
    });
    review();
  }

  // Connections to a server that is down are cut once there is a better one. The host in `server` stands in for the
  // advertised servers while none of those has a tunnel.
  void review() {
    for (const Service service : {Service::api, Service::supervisor}) {
      const auto is_up = [&](const auto& entry) { return entry.second->state(service) == State::up; };
      if (std::ranges::none_of(peers_, is_up)) continue;
      for (const auto& [api, peer] : peers_) {
        if (peer->state(service) == State::down) peer->cut(service);
      }
    }
    const bool has_tunnel = std::ranges::any_of(peers_, [&](const auto& entry) {
      return listed_.contains(entry.first) && entry.second->state(Service::supervisor) == State::up;
    });
    peers_.at({first_.host, api_port})->want_tunnel(is_listed(first_.host) || !has_tunnel);
  }

  // It stays with the server that it uses. Among equals, each worker has an order of its own.
  [[nodiscard]] std::vector<std::shared_ptr<LinkedPeer>> best_first(Service service) const {
    std::map<std::tuple<State, bool, bool, std::string>, std::shared_ptr<LinkedPeer>> ranked;
    for (const auto& [api, peer] : peers_) {
      ranked[{peer->state(service), !listed_.contains(api), peer->connections(service) == 0,
              sha256_hex(config_.host.node_name + api.text())}] = peer;
    }
    std::vector<std::shared_ptr<LinkedPeer>> peers;
    for (const auto& [rank, peer] : ranked) peers.push_back(peer);
    return peers;
  }

  Task<> relay(Service service, SharedStream client) {
    const auto peers = best_first(service);
    for (const auto& peer : peers) {
      const bool was_relayed = co_await peer->relay(service, client);
      if (was_relayed) co_return;
    }
  }

  Task<Result<SharedStream>> dial_for_server(std::string target) {
    const Result<HostPort> allowed = allowed_target(config_, pods_, target);
    if (allowed) co_return co_await dial(*allowed, std::chrono::seconds(30));
    const Notice notice{Notice::Level::warning,
                        event::request_refused,
                        {.problem = "refused a server's connection through the tunnel: " + allowed.error().problem,
                         .remedy = "if the servers have a new egress-selector-mode, reload podstage on this node"},
                        {},
                        Notice::Repeat::once};
    if (once_.is_new(notice)) reporter_.notice(notice);
    co_return fail(allowed.error());
  }

  [[nodiscard]] HelperStatus status() const {
    HelperStatus status;
    for (const auto& [api, peer] : peers_) {
      status.servers.push_back(peer->status());
      status.servers.back().advertised = listed_.contains(api);
    }
    return status;
  }

  const Root root_;
  const NodeConfig config_;
  const Reporter reporter_;
  // The supervisor to begin with. It is never dropped.
  const HostPort first_ = config_.is_server() ? HostPort{config_.loopback().text(), supervisor_port}
                                              : HostPort{config_.settings.server->host, config_.settings.server->port};
  const LinkedPeer::Shared shared_{[this] { return tls(); },
                                   [this](std::string target) { return dial_for_server(std::move(target)); },
                                   [this] { review(); }, reporter_};
  const std::unique_ptr<Http> http_ = make_persistent_http();
  std::set<HostPort> listed_;
  std::map<HostPort, std::shared_ptr<LinkedPeer>> peers_;  // By their API's address.
  std::optional<Deadline> settling_;
  LogOnce once_;
  Mirror<PodAddresses> pods_;
  std::jthread list_thread_;
};

}  // namespace

Result<> run_link(const Root& root, const NodeConfig& config, const Reporter& reporter, const std::stop_token& stop) {
  if (!config.is_server() && !config.settings.server) return fail("a worker's link needs the key `server`");
  Link link(root, config, reporter);
  TRY(link.start());
  run_io(reporter, stop);
}

}  // namespace podstage
