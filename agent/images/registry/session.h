#pragma once

#include "images/registry/pull.h"
#include "images/registry/routes.h"

namespace podstage {

// The parameters of the Bearer or Basic challenge in a WWW-Authenticate header, with the scheme's name under "".
[[nodiscard]] std::map<std::string, std::string> parse_challenge(const std::string& header);

// Requests along one route: authenticates when challenged, and follows redirects without leaking credentials.
class RegistrySession {
 public:
  // Asked for the time limit of each request that has no sink.
  using Patience = std::function<Duration()>;

  RegistrySession(const PullJob& job, RegistryRoute route, Patience timeout, std::stop_token stop)
      : job_(job), route_(std::move(route)), timeout_(std::move(timeout)), stop_(std::move(stop)) {}

  // `resource` is "manifests/<tag>" or "blobs/<digest>"; `request` may bring headers and a sink. Only 2xx succeeds.
  [[nodiscard]] Result<HttpResponse> get(const std::string& resource, HttpRequest request);

  // Whether the last failure was the network's or an overloaded server's.
  [[nodiscard]] bool worth_retrying() const { return worth_retrying_; }
  // How long that server has asked to be left alone, up to a minute.
  [[nodiscard]] Duration retry_after() const { return retry_after_; }

 private:
  struct Arrival {
    HttpResponse response;
    bool at_home = false;  // No redirect has led to another server.
  };

  Result<Arrival> follow(HttpRequest request, const std::string& authorization);
  Result<HttpResponse> send(HttpRequest request);
  Result<> authenticate(const std::string& challenge);
  Result<std::string> fetch_token(std::map<std::string, std::string> challenge);
  [[nodiscard]] std::string basic_authorization() const;
  [[nodiscard]] Failure refusal(const HttpResponse& response, std::string_view what) const;

  const PullJob& job_;
  RegistryRoute route_;
  Patience timeout_;
  std::stop_token stop_;
  std::string authorization_;
  bool worth_retrying_ = false;
  Duration retry_after_{};
};

}  // namespace podstage
