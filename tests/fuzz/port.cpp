// The targets for what comes in on port 9345 and through a tunnel.
#include "base/crypto.h"
#include "base/json.h"
#include "expect.h"
#include "join/cluster_config.h"
#include "link/targets.h"
#include "supervisor/routes.h"
#include "transport/tcp_stream.h"
#include "transport/tunnel.h"

namespace podstage {
namespace {

struct FuzzedServer {
  FuzzedServer() {
    config.host.addresses = {IpAddress::loopback(/*ipv6=*/false)};
    const std::string chain = self_sign("ca", key, WallClock::now()).value();
    keys.client_authority = keys.server_authority = {Certificate::parse(chain, {}).value(), key, chain};
    keys.passwords = {"word", "other"};
    cluster.nodes.assign({{"own", {.name = "own"}}});
    cluster.tokens.assign({});
  }

  NodeConfig config{.settings = interpret({}).settings};
  PrivateKey key = PrivateKey::parse(PrivateKey::generate_p256().value(), {}).value();
  std::string signing_request = key.signing_request().value();
  ClusterKeys keys;
  ClusterView cluster;
};

const FuzzedServer& fuzzed_server() {
  static const FuzzedServer server;
  return server;
}

// Gives each piece as a message, and checks what the tunnel answers.
class ScriptedSocket final : public WebSocket {
 public:
  explicit ScriptedSocket(Strings messages) : messages_(std::move(messages)) {}

  Task<Result<std::string_view>> read() override {
    co_await asio::post(io_context(), asio::use_awaitable);  // The tunnel's other tasks get their turn.
    if (next_ >= messages_.size()) co_return fail("the end");
    co_return std::string_view(messages_[next_++]);
  }
  Task<bool> write(std::string_view message) override {
    expect(decode_tunnel_message(message).has_value(), "an answer is a message");
    co_return true;
  }
  Task<bool> ping() override { co_return true; }
  void close() override { next_ = messages_.size(); }

 private:
  Strings messages_;
  std::size_t next_ = 0;
};

Task<Result<SharedStream>> judge_target(std::string target) {
  const auto allowed = allowed_target(fuzzed_server().config, fuzzed_server().cluster.pods, target);
  expect(!allowed ||
             has_item(Strings{"127.0.0.1:10250", "127.0.0.1:10010", "[::1]:10250", "[::1]:10010"}, allowed->text()),
         "a node dials only its kubelet and its containerd");
  co_return fail("nothing is dialled here");
}

Task<> run_to_end(std::shared_ptr<Tunnel> tunnel) { co_await tunnel->run(); }

}  // namespace

// Lines: the method, the target, the certificate's group, then "name:value" for each header. The last is the body.
void fuzz_routes(std::string_view text) {
  const FuzzedServer& server = fuzzed_server();
  std::ignore = decode_cluster_config(text);
  const Strings lines = split(text, '\n');
  if (lines.size() < 4) return;
  IncomingRequest request{
      .method = lines[0], .target = lines[1], .body = lines.back().empty() ? server.signing_request : lines.back()};
  if (!lines[2].empty()) request.certificate = {PeerCertificate::State::valid, "system:node:own", {lines[2]}};
  for (const std::string& line : lines) {
    if (const auto header = cut(line, ':')) request.headers.emplace(header->first, header->second);
  }
  const Decision decision = Routes{server.config, server.keys, server.cluster}.decide(request, WallClock::now());
  if (const auto* refusal = std::get_if<route::Refusal>(&decision)) {
    expect(Json::parse(refusal->reply().body)["code"] >= 400 && !contains(refusal->message, "\n"),
           "a refusal is one line of JSON");
    return;
  }
  const bool has_token = from_base64(split(request.header("authorization"), ' ').back()) == "node:word";
  const bool is_public = request.target.starts_with("/ping") || request.target.starts_with("/cacerts");
  expect(is_public || has_token || !lines[2].empty(), "a stranger gets nothing");
  expect(!std::holds_alternative<route::Connect>(decision) || lines[2] == "system:masters",
         "only the API server connects");
  if (const auto* wanted = std::get_if<route::KubeletCertificate>(&decision)) {
    expect(has_token || wanted->node == "own", "a node gets only its own name");
    expect(is_valid_node_name(wanted->node), "a name is safe in a path");
  }
}

// Messages with line ends between them, at each end of a tunnel.
void fuzz_tunnel(std::string_view bytes) {
  for (const Tunnel::Dialler& dialler : {Tunnel::Dialler(), Tunnel::Dialler(judge_target)}) {
    auto tunnel = std::make_shared<Tunnel>(std::make_shared<ScriptedSocket>(split(bytes, '\n')), dialler);
    const std::weak_ptr<Tunnel> watched = tunnel;
    SharedStream unread = dialler ? nullptr : tunnel->open({"a", 1}).value();
    spawn(run_to_end(std::move(tunnel)));
    io_context().restart();
    io_context().poll();
    unread.reset();
    expect(watched.expired(), "a tunnel that has ended leaves nothing behind");
  }
}

}  // namespace podstage
