#pragma once

#include <functional>
#include <map>
#include <memory>

#include "base/clock.h"

namespace podstage {

// PEM files, as this process's own paths (see Root).
struct HttpTls {
  std::vector<fs::path> ca_files;  // The only authorities that are trusted.
  fs::path certificate_file;
  fs::path key_file;
  bool verify = true;
  bool verify_name = true;
  // The same three as PEM text, for a process that has no such files.
  std::string ca_text;
  std::string certificate_text;
  std::string key_text;
};

// By name. Those of a response are in lower case, and repeated ones are joined with ", ".
using HttpHeaders = std::map<std::string, std::string, std::less<>>;

struct HttpResponse {
  int status = 0;
  HttpHeaders headers;
  std::string body;
  std::string redirect;  // Where a 3xx leads, as an absolute URL. It is never followed.

  [[nodiscard]] bool ok() const { return status / 100 == 2; }
  // Empty if there is none.
  [[nodiscard]] std::string header(std::string_view lower_case_name) const;
};

enum class HttpStage { name, tcp, tls, http };

struct HttpRequest {
  std::string method = "GET";
  std::string url;
  HttpHeaders headers;
  std::string body;
  HttpTls tls;
  std::string proxy;           // A URL. Empty means a direct connection, whatever the environment says.
  fs::path socket;             // A Unix socket to use in place of the URL's host.
  HttpStage* stage = nullptr;  // Follows a new connection, and so tells where a request has failed.
  Duration timeout = std::chrono::seconds(10);
  Duration first_byte_timeout{};  // If the answer may take longer than that to begin.
  // With a sink, which takes the body of a 2xx piece by piece, `timeout` limits each silence and not the whole.
  std::function<Result<>(const HttpResponse& head, std::string_view bytes)> sink;
};

// Any status is a response; an error means that no whole one arrived. Bodies held in memory are limited to 16 MiB.
// Safe on any thread.
[[nodiscard]] Result<HttpResponse> http_request(const HttpRequest& request, const std::stop_token& stop = {});

// The boundary to the servers that podstage talks to again and again: the Kubernetes API and the health endpoints.
class Http {
 public:
  virtual ~Http() = default;
  // As http_request().
  [[nodiscard]] virtual Result<HttpResponse> send(const HttpRequest& request, const std::stop_token& stop) = 0;
};

// A new connection for each request, which shows whether the server still accepts one.
class OneShotHttp final : public Http {
 public:
  Result<HttpResponse> send(const HttpRequest& request, const std::stop_token& stop) override {
    return http_request(request, stop);
  }
};

// Keeps its connections for the next requests, and replaces one that has broken.
[[nodiscard]] std::unique_ptr<Http> make_persistent_http();

// For one name in a path, or one value in a query.
[[nodiscard]] std::string url_encode(std::string_view text);

struct Url {
  std::string scheme;
  std::string host;  // An IPv6 address keeps its brackets.
  std::string port;  // Empty if none is written.
  std::string path;
  bool has_credentials = false;

  [[nodiscard]] std::string authority() const { return port.empty() ? host : host + ":" + port; }
  bool operator==(const Url&) const = default;
};

// Only http and https. The host comes out in lower case.
[[nodiscard]] std::optional<Url> parse_url(const std::string& text);

}  // namespace podstage
