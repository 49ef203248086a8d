#include "supervisor/supervisor.h"

#include <grp.h>
#include <sys/prctl.h>

#include "base/handle.h"
#include "base/log_once.h"
#include "supervisor/egress.h"
#include "supervisor/node_passwords.h"
#include "supervisor/routes.h"
#include "transport/status_socket.h"
#include "transport/tunnel.h"

namespace podstage {
namespace {

constexpr std::size_t most_connections = 16384;
// Connections that have not sent a whole request yet. One more closes the oldest, so slow peers lock nobody out.
constexpr std::size_t most_strangers = 1024;
constexpr std::chrono::seconds request_limit{10};
constexpr std::size_t most_waiting_checks = 128;  // Of node passwords: about five seconds of work.
constexpr std::size_t most_tunnels_of_node = 4;

// After this it can read none of the node's files, and reach neither systemd nor containerd.
Result<> give_up_root() {
  constexpr uid_t nobody = 65534;
  if (::geteuid() != 0) return {};
  // No other process of that user may read the keys from its memory.
  if (::chdir("/") != 0 || ::setgroups(0, nullptr) != 0 || ::setgid(nobody) != 0 || ::setuid(nobody) != 0 ||
      ::prctl(PR_SET_DUMPABLE, 0) != 0) {
    return os_failure(errno, "give up the rights of root");
  }
  return {};
}

class Supervisor {
 public:
  Supervisor(NodeConfig config, ClusterKeys keys, Subject serving, Reporter reporter)
      : config_(std::move(config)),
        keys_(std::move(keys)),
        reporter_(std::move(reporter)),
        serving_(std::move(serving), keys_.server_authority) {}

  Result<> start(const Root& root) {
    TRY(tls());
    TRY(listen());
    TRY(serve_status(root, supervisor_name, [this] { return status(); }));
    TRY(give_up_root());
    const auto client = [this] { return api(); };
    cluster_.nodes.follow(client, {"/api/v1/nodes"});
    cluster_.endpoints.follow(client, ApiEndpoints::selection());
    cluster_.tokens.follow(client, {.collection = system_secrets, .fields = BootstrapToken::selector});
    const EgressMode mode = config_.settings.egress_mode;
    if (mode == EgressMode::pod || mode == EgressMode::cluster) cluster_.pods.follow(client, {"/api/v1/pods"});
    passwords_.keep_tidy(cluster_, config_.host.node_name, keys_.own_node_password);
    return {};
  }

 private:
  using Connection = std::shared_ptr<TlsConnection>;

  Result<> listen() {
    const auto on = [this](const IpAddress& address) {
      return listen_on({address, supervisor_port}, most_connections,
                       [this](SharedStream tcp, std::string peer) { return serve(std::move(tcp), std::move(peer)); });
    };
    const auto& bound = config_.settings.bind_address;
    if (bound && *bound != IpAddress::any(bound->ipv6)) {
      TRY(on(*bound));
      return *bound == config_.loopback() ? Result<>{} : on(config_.loopback());
    }
    const Result<> both = on(IpAddress::any(/*ipv6=*/true));
    return both || both.error().kind != ErrorKind::unsupported ? both : on(IpAddress::any(/*ipv6=*/false));
  }

  [[nodiscard]] KubeClient api() {
    const OwnCertificate::Pair own = client_.current().value();
    return {*http_,
            api_url(config_),
            {.ca_text = keys_.server_authority.chain, .certificate_text = own.chain, .key_text = own.key}};
  }

  // As in RKE2, the API server's TLS settings hold for this port too.
  [[nodiscard]] Result<TlsContext> tls() {
    const OwnCertificate::Pair own = TRY(serving_.current());
    if (own.chain == context_.first) return context_.second;
    TlsSettings settings{own.chain, own.key, keys_.client_authority.chain};
    for (const Argument& argument : config_.settings.of(Component::kube_apiserver).arguments) {
      if (argument.name == "tls-min-version") settings.min_version = trim(argument.value);
      for (const std::string& suite : argument.name == "tls-cipher-suites" ? split(argument.value, ',') : Strings{})
        settings.cipher_suites.emplace_back(trim(suite));
    }
    context_.second = TRY(server_context(settings));
    context_.first = own.chain;
    return context_.second;
  }

  Task<Result<IncomingRequest>> receive(Connection connection) {
    const std::uint64_t arrival = ++arrivals_;
    strangers_[arrival] = connection;
    const ScopeGuard leave([&] { strangers_.erase(arrival); });
    if (strangers_.size() > most_strangers) strangers_.extract(strangers_.begin()).mapped()->close();
    const Deadline deadline(request_limit, [&] { connection->close(); });
    co_return co_await connection->accept_request();
  }

  Task<> serve(SharedStream tcp, std::string peer) {
    const Connection connection = TlsConnection::over(tcp, tls().value());
    const Result<IncomingRequest> request = co_await receive(connection);
    if (!request && request.error().kind != ErrorKind::invalid) co_return;
    Decision decision = route::Refusal{400, "this is not HTTP, or it is too large"};
    if (request) decision = routes_.decide(*request, WallClock::now());
    Task<> action = std::visit([&](auto& each) { return act(connection, std::move(each), peer); }, decision);
    co_await std::move(action);
  }

  static Task<> act(Connection connection, Reply reply, std::string /*peer*/) {
    const Deadline deadline(request_limit, [&] { connection->close(); });
    co_await connection->reply(reply);
  }

  Task<> act(Connection connection, const route::Refusal& refusal, std::string peer) {
    const Notice notice{Notice::Level::warning,
                        event::request_refused,
                        {.problem = fmt::format("refused a request from {}: {}", peer, refusal.message)},
                        {},
                        Notice::Repeat::once};
    if (refusal.status < 500 && refusal.status != 429 && once_.is_new(notice)) reporter_.notice(notice);
    return act(std::move(connection), refusal.reply(), std::move(peer));
  }

  Task<> act(Connection connection, route::KubeletCertificate wanted, std::string peer) {
    route::Refusal refusal{429, "many nodes are joining; try again"};
    if (waiting_checks_ < most_waiting_checks) {
      ++waiting_checks_;
      const std::function<Result<>()> check = [&] { return passwords_.check(wanted.node, wanted.password); };
      const Result<> checked = co_await run_on(checks_, check);
      --waiting_checks_;
      if (checked) {
        reporter_.info(event::certificates_issued, fmt::format("signed {} for the node {} at {}",
                                                               certificate_name(wanted.leaf.stem), wanted.node, peer));
        const Reply reply = routes_.signed_reply(wanted.leaf, wanted.key, WallClock::now());
        co_return co_await act(connection, reply, peer);
      }
      refusal = {checked.error().kind == ErrorKind::refused ? 403 : 503, checked.error().problem};
    }
    co_await act(connection, refusal, peer);
  }

  Task<> act(Connection connection, route::AskEtcd question, std::string peer) {
    Reply reply = route::Refusal{429, "many nodes are joining; try again"}.reply();
    if (waiting_checks_ < most_waiting_checks) {
      ++waiting_checks_;
      const std::function<Result<>()> ask = [&] {
        return routes_.answer(question, grpc_etcd()).map([&](const Reply& answer) { reply = answer; });
      };
      const Result<> asked = co_await run_on(checks_, ask);
      --waiting_checks_;
      if (!asked) reply = route::Refusal{503, asked.error().problem}.reply();
    }
    co_await act(connection, reply, peer);
  }

  // The newest tunnel of a node is used: after a reboot, the others are dead.
  Task<> act(Connection connection, route::OpenTunnel wanted, std::string peer) {
    std::optional<Deadline> deadline(std::in_place, request_limit, [&] { connection->close(); });
    const Result<SharedWebSocket> socket = co_await connection->accept_upgrade();
    deadline.reset();
    if (!socket) co_return;
    const auto tunnel = std::make_shared<Tunnel>(*socket);
    auto& of_node = tunnels_[wanted.node];
    of_node.push_back(tunnel);
    if (of_node.size() > most_tunnels_of_node)
      of_node[of_node.size() - most_tunnels_of_node - 1]->close("the node has opened too many");
    if (of_node.size() == 1)
      reporter_.info(event::none, fmt::format("the node {} at {} has a tunnel", wanted.node, peer));
    const std::string end = co_await tunnel->run();
    std::erase(of_node, tunnel);
    if (!of_node.empty()) co_return;
    tunnels_.erase(wanted.node);
    reporter_.info(event::none, fmt::format("the node {} has lost its tunnel: {}", wanted.node, end));
  }

  Task<Result<SharedStream>> reach(HostPort target) {
    const Egress egress = egress_to(config_, cluster_, target);
    if (const auto found = tunnels_.find(egress.node); found != tunnels_.end())
      co_return found->second.back()->open(egress.tunnelled);
    co_return co_await dial(egress.direct, request_limit);
  }

  Task<> act(Connection connection, route::Connect wanted, std::string peer) {
    const Result<SharedStream> target = co_await reach(wanted.target);
    if (!target) {
      const route::Refusal refusal{502, target.error().problem};
      co_return co_await act(connection, refusal, peer);
    }
    // The API server fails if a byte of the target's comes with the reply, so it speaks first.
    std::optional<Deadline> deadline(std::in_place, std::chrono::minutes(1), [&] { connection->close(); });
    co_await connection->write("HTTP/1.1 200 OK\r\n\r\n");
    std::string first(4 * kib, '\0');
    const std::size_t count = co_await connection->read(first);
    deadline.reset();
    if (count == 0) co_return;
    co_await (*target)->write(std::string_view(first).substr(0, count));
    co_await splice(connection, *target);
  }

  [[nodiscard]] HelperStatus status() const {
    HelperStatus status{.tunnels = tunnels_.size()};
    for (const NodeView& node : cluster_.nodes.all(
             [&](const NodeView& one) { return !tunnels_.contains(one.name) && one.name != config_.host.node_name; })) {
      status.nodes_without_tunnel.push_back(node.name);
    }
    return status;
  }

  const NodeConfig config_;
  const ClusterKeys keys_;
  const Reporter reporter_;
  OwnCertificate serving_;
  OwnCertificate client_{{"system:rke2-supervisor", "system:masters"}, keys_.client_authority};
  const std::unique_ptr<Http> http_ = make_persistent_http();
  ClusterView cluster_;
  const Routes routes_{config_, keys_, cluster_};
  NodePasswords passwords_{[this] { return api(); }, reporter_};
  ThreadPool checks_{2 * NodePasswords::most_hashing};  // They also wait for the API.
  std::size_t waiting_checks_ = 0;
  std::pair<std::string, TlsContext> context_;  // With the certificate that it was made for.
  std::uint64_t arrivals_ = 0;
  std::map<std::uint64_t, Connection> strangers_;
  std::map<std::string, std::vector<std::shared_ptr<Tunnel>>> tunnels_;
  LogOnce once_;
};

}  // namespace

Result<> run_supervisor(const Root& root, const NodeConfig& config, const Reporter& reporter,
                        const std::stop_token& stop) {
  ClusterKeys keys = TRY(ClusterKeys::read(root, config));
  Supervisor supervisor(config, std::move(keys), TRY(serving_subject(config)), reporter);
  TRY(supervisor.start(root));
  run_io(reporter, stop);
}

}  // namespace podstage
