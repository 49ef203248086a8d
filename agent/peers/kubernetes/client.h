#pragma once

#include <nlohmann/json_fwd.hpp>

#include "base/net/http.h"

namespace podstage {

// For ApiCall::accept: only the metadata of each object.
inline constexpr const char* metadata_of_list = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1";
inline constexpr const char* metadata_of_object = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1";

struct ApiCall {
  std::string method = "GET";
  std::string path;  // With its query.
  std::string body;
  std::string content_type = "application/json";
  Duration timeout = std::chrono::seconds(10);
  std::string accept = "application/json";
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
  // For a change that another controller may make first: a missing object and a conflict are no errors.
  [[nodiscard]] Result<> change(const ApiCall& call, const std::stop_token& stop) const;

  // Fails while the API server is starting: it then forbids some requests, which would look like a refusal.
  [[nodiscard]] Result<> require_ready(const std::stop_token& stop) const;

  enum class Change { listed, added, modified, deleted };
  using OnChange = std::function<Result<>(Change change, const nlohmann::json& object)>;
  struct Selection {
    std::string collection;
    std::string name;            // Empty for all its objects.
    bool metadata_only = false;  // A tenth of a Node's size.
    std::string fields;          // A field selector, in place of a name.
    std::string labels;
  };
  // Gives each selected object, then `on_listed`, and then each change. It goes on until the API server or `on_change`
  // fails.
  [[nodiscard]] Result<> watch(
      const Selection& selection, const OnChange& on_change, const std::stop_token& stop,
      const std::function<void()>& on_listed = [] {}) const;

 private:
  // Returns when the API server ends the watch, as it does every few minutes.
  [[nodiscard]] Result<> list_and_watch(const Selection& selection, const OnChange& on_change,
                                        const std::stop_token& stop, const std::function<void()>& on_listed) const;
  [[nodiscard]] HttpRequest request_for(const ApiCall& call) const;

  Http& http_;
  std::string url_;
  HttpTls tls_;
};

// What the API says of a request that it did not fulfil.
[[nodiscard]] std::string api_message(const HttpResponse& response);

}  // namespace podstage
