#pragma once

#include "base/net/http.h"
#include "config/host/node_config.h"
#include "node/pki/token.h"

namespace podstage {

// What a node has to show, and what it knows of its cluster already.
struct JoinIdentity {
  std::optional<JoinToken> token;
  std::string certificate;  // These three are PEM text, and empty before the first join.
  std::string key;
  std::string server_authority;
  std::string user = "node";  // Or "server".
};

// A node's requests to one supervisor. An error names that server, the stage that has failed and the remedy, and
// is the same at each attempt.
class SupervisorClient {
 public:
  // Sends no secret until the server has shown a certificate of the cluster's CA.
  [[nodiscard]] static Result<SupervisorClient> trust(Http& http, const HostPort& server, const NodeConfig& node,
                                                      JoinIdentity identity, const std::stop_token& stop);

  // Both take a route below /v1-rke2, or a whole path.
  [[nodiscard]] Result<std::string> get(std::string_view route) const;
  [[nodiscard]] Result<std::string> sign(std::string_view route, std::string signing_request,
                                         const std::string& node_password) const;

  [[nodiscard]] Failure failure(std::string_view stage, std::string_view problem, std::string remedy,
                                ErrorKind kind = ErrorKind::unreachable) const;

 private:
  SupervisorClient(Http& http, HostPort server, const NodeConfig& node, JoinIdentity identity, std::stop_token stop)
      : http_(http), server_(std::move(server)), node_(node), identity_(std::move(identity)), stop_(std::move(stop)) {}

  [[nodiscard]] std::string where_the_token_is() const;
  [[nodiscard]] Result<HttpResponse> send(HttpRequest request) const;
  [[nodiscard]] Result<std::string> choose_authority(const std::string& offered) const;
  [[nodiscard]] Failure untrusted(const HttpResponse& offer) const;
  [[nodiscard]] Result<std::string> ask(std::string_view route, HttpRequest request) const;

  Http& http_;
  HostPort server_;
  const NodeConfig& node_;
  JoinIdentity identity_;
  std::stop_token stop_;
  std::string authority_;
};

}  // namespace podstage
