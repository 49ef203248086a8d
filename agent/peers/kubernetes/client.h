#pragma once

#include <nlohmann/json_fwd.hpp>

#include "base/net/http.h"

namespace podstage {

struct ApiCall {
  std::string method = "GET";
  std::string path;  // With its query.
  std::string body;
  std::string content_type = "application/json";
  Duration timeout = std::chrono::seconds(10);
};

// The Kubernetes API as one user sees it. It holds nothing that an API server's restart would spoil. For any thread.
class KubeClient {
 public:
  // `http` keeps the connections, and may serve many clients.
  KubeClient(Http& http, std::string url, HttpTls tls) : http_(http), url_(std::move(url)), tls_(std::move(tls)) {}

  // Any status is a response.
  [[nodiscard]] Result<HttpResponse> send(const ApiCall& call, const std::stop_token& stop) const;
  // Null if there is no such object.
  [[nodiscard]] Result<nlohmann::json> get(const std::string& path, const std::stop_token& stop) const;
  // Fails while the API server is starting: it then forbids some requests, which would look like a refusal.
  [[nodiscard]] Result<> require_ready(const std::stop_token& stop) const;

  enum class Change { listed, added, modified, deleted };
  using OnChange = std::function<Result<>(Change change, const nlohmann::json& object)>;
  // Gives each object of the collection that the selector picks, and then each change. Returns when the API server
  // ends the watch, as it does every few minutes, or `on_change` fails. Call it again to go on.
  [[nodiscard]] Result<> list_and_watch(const std::string& collection, const std::string& field_selector,
                                        const OnChange& on_change, const std::stop_token& stop) const;

 private:
  [[nodiscard]] HttpRequest request_for(const ApiCall& call) const;

  Http& http_;
  std::string url_;
  HttpTls tls_;
};

// What the API says of a request that it did not fulfil.
[[nodiscard]] std::string api_message(const HttpResponse& response);

}  // namespace podstage
