#include "images/registry/session.h"

#include <curl/curl.h>
#include <re2/re2.h>

#include "base/crypto.h"
#include "base/files.h"
#include "base/json.h"
#include "images/registry/endpoint.h"

namespace podstage {
namespace {

constexpr int most_redirects = 10;

HttpTls http_tls(const PullJob& job, const RegistryTls& tls) {
  const Root& root = job.root;
  HttpTls result{.ca_files = job.authorities, .verify = !tls.insecure_skip_verify};
  if (!result.verify) result.ca_files.clear();
  if (!tls.ca_file.empty()) result.ca_files.push_back(root / tls.ca_file);
  if (!tls.cert_file.empty() && !tls.key_file.empty()) {
    result.certificate_file = root / tls.cert_file;
    result.key_file = root / tls.key_file;
  }
  return result;
}

// A move from http to https stays with the server, as many registries answer plain http with one.
bool is_same_server(const Url& from, const Url& to) {
  return from.host == to.host && (from.scheme == to.scheme ? port_of(from) == port_of(to) : to.scheme == "https");
}

// Retry-After holds seconds or a date.
Duration asked_pause(const std::string& header) {
  const std::time_t seconds =
      parse_integer<std::time_t>(header).value_or(curl_getdate(header.c_str(), nullptr) - std::time(nullptr));
  return std::chrono::seconds(std::clamp<std::time_t>(seconds, 0, 60));
}

// Such as MANIFEST_UNKNOWN. The rest of a server's text is not repeated: it may echo credentials.
std::string registry_error_code(const std::string& body) {
  static const RE2 pattern(R"re("code"\s*:\s*"([A-Z_]{1,40})")re");
  std::string code;
  return RE2::PartialMatch(body, pattern, &code) ? " " + code : "";
}

}  // namespace

std::map<std::string, std::string> parse_challenge(const std::string& header) {
  static const RE2 scheme_pattern(R"((?i)(?:^|,)\s*(bearer)\b)");
  static const RE2 parameter(R"re([\s,]*(\w+)\s*=\s*(?:"((?:[^"\\]|\\.)*)"|([^\s,]*)))re");
  static const RE2 escape(R"(\\(.))");
  re2::StringPiece rest(header);
  if (!RE2::FindAndConsume(&rest, scheme_pattern)) return {{"", contains(to_lower(header), "basic") ? "basic" : ""}};
  std::map<std::string, std::string> challenge{{"", "bearer"}};
  for (std::string name, quoted, bare; RE2::Consume(&rest, parameter, &name, &quoted, &bare);) {
    RE2::GlobalReplace(&quoted, escape, "\\1");
    challenge.emplace(to_lower(name), quoted + bare);
  }
  return challenge;
}

Result<HttpResponse> RegistrySession::get(const std::string& resource, HttpRequest request) {
  request.url = fmt::format("{}/{}/{}", route_.endpoint.url(), route_.repository, resource);
  if (!route_.mirrored.empty()) request.url += "?ns=" + url_encode(route_.mirrored);
  Arrival arrival = TRY(follow(request, authorization_));
  // Once for each request, as a token may expire during a long pull.
  if (arrival.response.status == 401 && arrival.at_home) {
    TRY(authenticate(arrival.response.header("www-authenticate")));
    arrival = TRY(follow(request, authorization_));
  }
  if (!arrival.response.ok()) return refusal(arrival.response, fmt::format("{}/{}", route_.repository, resource));
  return std::move(arrival.response);
}

Result<RegistrySession::Arrival> RegistrySession::follow(HttpRequest request, const std::string& authorization) {
  const auto home = parse_url(request.url);
  for (int hop = 0; hop <= most_redirects; ++hop) {
    const auto url = parse_url(request.url);
    const bool at_home = home && url && is_same_server(*home, *url);
    request.headers.erase("Authorization");
    if (at_home && !authorization.empty()) request.headers["Authorization"] = authorization;
    if (!at_home) request.body.clear();  // It holds a refresh token, if anything.
    HttpResponse response = TRY(send(request));
    if (response.redirect.empty()) return Arrival{std::move(response), at_home};
    request.url = response.redirect;
  }
  return fail(fmt::format("more than {} redirects", most_redirects));
}

Result<HttpResponse> RegistrySession::send(HttpRequest request) {
  if (const auto url = parse_url(request.url)) {
    request.proxy = proxy_for(*url, job_.proxies);
    if (url->scheme == "https" || request.proxy.starts_with("https:")) {
      request.tls = http_tls(job_, route_.config.tls.value_or(RegistryTls{}));
    }
  }
  if (!request.sink) request.timeout = timeout_();
  auto response = http_request(request, stop_);
  const bool tls_fault = !response && response.error().kind == ErrorKind::tls;
  if (tls_fault) {
    response.error().remedy = fmt::format(
        "set ca_file, and any client certificate, under configs.{:?}.tls in registries.yaml", route_.endpoint.host);
  }
  worth_retrying_ = response ? response->status >= 500 || response->status == 429 : !tls_fault;
  if (response && worth_retrying_) retry_after_ = asked_pause(response->header("retry-after"));
  return response;
}

std::string RegistrySession::basic_authorization() const {
  const RegistryAuth auth = route_.config.auth.value_or(RegistryAuth{});
  if (!auth.username.empty()) return "Basic " + to_base64(auth.username + ":" + auth.password);
  return auth.auth.empty() ? "" : fmt::format("Basic {}", trim(auth.auth));
}

Result<> RegistrySession::authenticate(const std::string& challenge) {
  auto parameters = parse_challenge(challenge);
  if (parameters[""] == "bearer") {
    authorization_ = "Bearer " + TRY(fetch_token(std::move(parameters)));
  } else {
    authorization_ = basic_authorization();
  }
  return {};
}

Result<std::string> RegistrySession::fetch_token(std::map<std::string, std::string> challenge) {
  HttpRequest request{.url = challenge["realm"]};
  const auto realm = parse_url(request.url);
  if (!realm) return fail("the registry asks for a token but names no server that gives one");
  if (route_.config.auth && realm->scheme == "http" && route_.endpoint.scheme == "https") {
    return fail(fmt::format("the registry asks for credentials over plain http, at {}", realm->authority()),
                "give its token service an https address");
  }
  std::string query = "scope=" + url_encode(challenge.contains("scope") ? challenge["scope"]
                                                                        : "repository:" + route_.repository + ":pull");
  if (challenge.contains("service")) query += "&service=" + url_encode(challenge["service"]);
  if (route_.config.auth && !route_.config.auth->identity_token.empty()) {
    request.method = "POST";
    request.body = fmt::format("grant_type=refresh_token&client_id=podstage&{}&refresh_token={}", query,
                               url_encode(route_.config.auth->identity_token));
  } else {
    request.url += (contains(request.url, "?") ? "&" : "?") + query;
  }
  const HttpResponse response = TRY(follow(request, request.body.empty() ? basic_authorization() : "")).response;
  if (!response.ok()) return refusal(response, "a token from " + realm->authority());
  const Json answer = parse_json(response.body, {}).value_or(Json{});
  for (const char* key : {"token", "access_token"}) {
    const auto token = answer.find(key);
    if (token != answer.end() && token->is_string() && *token != "") return token->get<std::string>();
  }
  return fail(fmt::format("the answer of {} holds no token", realm->authority()));
}

Failure RegistrySession::refusal(const HttpResponse& response, std::string_view what) const {
  std::string remedy;
  if (response.status == 401 || response.status == 403) {
    remedy = fmt::format("{} configs.{:?}.auth in registries.yaml", route_.config.auth ? "check" : "set",
                         route_.endpoint.host);
  }
  return fail(fmt::format("HTTP {}{} for {}", response.status, registry_error_code(response.body), what), remedy);
}

}  // namespace podstage
