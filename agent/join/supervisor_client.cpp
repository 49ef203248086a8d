#include "join/supervisor_client.h"

#include <curl/curl.h>

#include "base/crypto.h"
#include "base/json.h"
#include "node/pki/x509.h"
#include "node/pods/document.h"

namespace podstage {
namespace {

// A server may write anything, and the journal takes one short line of it.
std::string quoted_message(const HttpResponse& response) {
  const auto status = parse_json(response.body, {});
  const std::string message = status ? text_at(*status, "/message") : "";
  return message.empty() ? fmt::format("HTTP status {}", response.status) : fmt::format("{:?}", message.substr(0, 200));
}

}  // namespace

Failure SupervisorClient::failure(std::string_view stage, std::string_view problem, std::string remedy,
                                  ErrorKind kind) const {
  return fail(kind, fmt::format("cannot join through {} ({}): {}", server_.text(), stage, problem), std::move(remedy));
}

std::string SupervisorClient::where_the_token_is() const {
  return fmt::format("server/{} in a server's data folder", node_.is_server() ? "token" : "agent-token");
}

Result<HttpResponse> SupervisorClient::send(HttpRequest request) const {
  HttpStage stage = HttpStage::name;
  request.url = fmt::format("https://{}{}", server_.text(), request.url);
  request.stage = &stage;
  request.tls.verify = !authority_.empty();
  request.tls.verify_name = false;  // RKE2's workers see their own relay's address, so none is needed in tls-san.
  request.tls.ca_text = authority_;
  const auto response = http_.send(request, stop_);
  if (response || response.error().kind == ErrorKind::interrupted) return response;
  const ErrorKind kind = response.error().kind;
  const bool is_silent = kind == ErrorKind::timed_out;
  switch (stage) {
    case HttpStage::name:
      return failure("name", "the name cannot be looked up", "correct `server`, or this node's DNS or /etc/hosts",
                     kind);
    case HttpStage::tcp:
      return failure(
          "TCP", is_silent ? "nothing answers" : "the connection is refused, or there is no route",
          fmt::format("check that the server has started, and that no firewall closes its port {}", server_.port),
          kind);
    case HttpStage::tls:
      return failure(
          "TLS", "the port is open, but the TLS handshake fails",
          "check that `server` names port 9345, and that a load balancer there has a running server behind it", kind);
    case HttpStage::http: break;
  }
  return failure("request", is_silent ? "the server does not answer in time" : "the connection has broken",
                 "look at the server's journal", kind);
}

// Of a chain, only the certificate that the token names is trusted: anyone could have added the others.
Result<std::string> SupervisorClient::choose_authority(const std::string& offered) const {
  const std::string hash = identity_.token ? identity_.token->ca_hash : "";
  if (hash.empty()) return identity_.server_authority.empty() ? offered : identity_.server_authority;
  if (sha256_hex(offered) == hash) return offered;
  for (const std::string& block : pem_blocks(offered, "CERTIFICATE")) {
    if (const auto certificate = Certificate::parse(block, {}); certificate && sha256_hex(certificate->der()) == hash)
      return block;
  }
  return failure(
      "CA hash",
      fmt::format(
          "the token belongs to another cluster: it starts with K10{}, but this server's tokens start with K10{}",
          hash.substr(0, 8), authority_hash(offered, {}).value_or("").substr(0, 8)),
      fmt::format("correct `server`, or set `token` to {}", where_the_token_is()));
}

Failure SupervisorClient::untrusted(const HttpResponse& offer) const {
  const std::time_t theirs = curl_getdate(offer.header("date").c_str(), nullptr);
  if (theirs > 0 && std::abs(theirs - std::time(nullptr)) > 1800) {
    return failure("TLS", "the server's certificate is not valid, and its clock differs from this node's",
                   "set both clocks, for example with `timedatectl set-ntp true`");
  }
  if (!contains(offer.body, first_pem_block(authority_, "CERTIFICATE"))) {
    return failure("CA hash", "this node has joined another cluster than that server's",
                   fmt::format("correct `server`; to move the node to that cluster, set `token` to the whole of {}",
                               where_the_token_is()));
  }
  return failure(
      "TLS",
      "the certificate on that port is not signed by the cluster's CA, so a load balancer or a proxy ends TLS there",
      "make it pass TCP through to port 9345 of the servers, without TLS of its own");
}

Result<SupervisorClient> SupervisorClient::trust(Http& http, const HostPort& server, const NodeConfig& node,
                                                 JoinIdentity identity, const std::stop_token& stop) {
  SupervisorClient client(http, server, node, std::move(identity), stop);
  const HttpResponse offer = TRY(client.send({.url = "/cacerts"}));
  if (!offer.ok() || !Certificate::parse(offer.body, {})) {
    const bool is_api = contains(offer.body, "\"Status\"") && offer.status / 100 == 4;
    return client.failure("port",
                          is_api ? "this is the port of the Kubernetes API"
                                 : fmt::format("this is not an RKE2 server (HTTP status {})", offer.status),
                          fmt::format("set `server: https://{}`", HostPort{server.host, supervisor_port}.text()));
  }
  client.authority_ = TRY(client.choose_authority(offer.body));
  const auto verified = client.send({.url = "/cacerts"});
  if (!verified) return verified.error().kind == ErrorKind::tls ? client.untrusted(offer) : fail(verified.error());
  return client;
}

Result<std::string> SupervisorClient::ask(std::string_view route, HttpRequest request) const {
  const auto& token = identity_.token;
  const bool is_bootstrap = token && token->kind == JoinToken::Kind::bootstrap;
  request.url = fmt::format("{}{}", route.starts_with('/') ? "" : "/v1-rke2/", route);
  if (token)
    request.headers["Authorization"] =
        is_bootstrap ? "Bearer " + token->secret : "Basic " + to_base64(identity_.user + ':' + token->secret);
  HttpRequest certified = request;
  certified.tls = {.certificate_text = identity_.certificate, .key_text = identity_.key};
  HttpResponse response = TRY(send(certified));
  // The certificate of a Node that was deleted counts for nothing, and hides a bootstrap token.
  if (response.status == 401 && token && !identity_.certificate.empty()) response = TRY(send(request));
  if (response.ok()) return std::move(response.body);

  const std::string& node = node_.host.node_name;
  if (response.status == 403 && request.headers.contains("rke2-Node-Password")) {
    return failure(
        "node password",
        fmt::format("another machine has the name {0}, or this one has lost {1}: the password does not match the "
                    "Secret kube-system/{0}.node-password.rke2",
                    node, node_password_path),
        fmt::format(
            "give this node another `node-name`; or, if the other machine is gone, free the name on a server with "
            "`kubectl delete node {0}; kubectl -n kube-system delete secret {0}.node-password.rke2`",
            node),
        ErrorKind::refused);
  }
  if (response.status == 401 || response.status == 403) {
    return failure(
        "token",
        !token         ? "the server does not accept this node's certificate, and no token is set"
        : is_bootstrap ? "the server does not accept the bootstrap token, which may have expired"
                       : "the server does not accept the token",
        is_bootstrap
            ? "make a new one with `podstage token create` on a server, and set it as `token`"
            : fmt::format("set `token` to {}{}", where_the_token_is(),
                          node_.is_server()
                              ? ""
                              : "; once `agent-token` is set there, workers cannot join with the server's own token"),
        ErrorKind::refused);
  }
  if (response.status == 503 || response.status == 429) {
    return failure("request", "the server is still starting, or is busy",
                   "podstage keeps trying; look at the server if this lasts");
  }
  return failure("request", fmt::format("the server refuses {}: {}", route, quoted_message(response)),
                 "look at the server's journal");
}

Result<std::string> SupervisorClient::get(std::string_view route) const { return ask(route, {}); }

Result<std::string> SupervisorClient::sign(std::string_view route, std::string signing_request,
                                           const std::string& node_password) const {
  HttpRequest request{.method = "POST", .body = std::move(signing_request), .timeout = std::chrono::seconds(30)};
  if (contains(route, "kubelet")) {
    request.headers = {{"rke2-Node-Name", node_.host.node_name},
                       {"rke2-Node-Password", node_password},
                       {"rke2-Node-IP", join(node_.certified_addresses(), ",")}};
  }
  return ask(route, std::move(request));
}

}  // namespace podstage
