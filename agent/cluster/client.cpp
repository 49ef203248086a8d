#include "cluster/client.h"

#include <algorithm>

#include "base/json.h"
#include "base/text.h"
#include "config/host/node_config.h"
#include "node/pki/catalog.h"

namespace podstage {
namespace {

constexpr int not_found = 404;

std::string api_message(const HttpResponse& response) {
  const auto status = parse_json(response.body, {});
  if (status && status->contains("message") && (*status)["message"].is_string()) return (*status)["message"];
  return fmt::format("HTTP status {}", response.status);
}

// Something else is missing yet, the API server is still starting, or it is busy.
bool may_pass(const HttpResponse& response) {
  // The API also answers 500 to an object that does not fit its schema.
  if (contains(response.body, "failed to create typed patch object")) return false;
  // A bare Pod waits for the controller manager to make its service account.
  if (contains(response.body, "error looking up service account")) return true;
  return response.status == not_found || response.status == 409 || response.status == 429 || response.status >= 500;
}

}  // namespace

KubeClient::KubeClient(const Root& root, const NodeConfig& config, const fs::path& certificate_stem,
                       std::stop_token stop)
    : stop_(std::move(stop)) {
  const auto& server = config.settings.server;
  const std::string host = config.is_server() || !server ? config.loopback().text() : server->host;
  base_.url = api_url(host);
  base_.tls = {.ca_files = {root / (config.layout().agent() / "server-ca.crt")},
               .certificate_file = root / (certificate_stem.native() + ".crt"),
               .key_file = root / (certificate_stem.native() + ".key")};
}

Result<HttpResponse> KubeClient::send(std::string method, const std::string& path, std::string body,
                                      std::string content_type) {
  if (unreachable_) return fail(*unreachable_);
  HttpRequest request = base_;
  request.method = std::move(method);
  request.url += path;
  request.headers = {{"Accept", "application/json"}, {"Content-Type", std::move(content_type)}};
  request.body = std::move(body);
  auto response = in_context("the Kubernetes API does not answer", http_request(request, stop_));
  if (!response) unreachable_ = response.error();
  return response;
}

Result<KubeClient::Kinds> KubeClient::discover(const std::string& group_path) {
  const HttpResponse response = TRY(send("GET", group_path));
  if (response.status == not_found) return Kinds{};
  if (!response.ok()) return fail(fmt::format("cannot list {}: {}", group_path, api_message(response)));
  return decode_json(response.body, group_path, [](const Json& list) -> Result<Kinds> {
    Kinds kinds;
    for (const Json& resource : list.at("resources")) {
      const std::string plural = resource.at("name");
      if (!contains(plural, "/")) kinds[resource.at("kind")] = {plural, resource.at("namespaced")};
    }
    return kinds;
  });
}

Result<std::optional<std::string>> KubeClient::path_of(const Json& object) {
  const std::string version = object["apiVersion"];
  const auto group = cut(version, '/');
  std::string path = group ? fmt::format("/apis/{}/{}", url_encode(group->first), url_encode(group->second))
                           : "/api/" + url_encode(version);
  if (!served_.contains(path)) served_.emplace(path, TRY(discover(path)));
  const auto found = served_[path].find(object["kind"]);
  if (found == served_[path].end()) return std::optional<std::string>{};
  const Json& metadata = object["metadata"];
  const std::string space = metadata.value("namespace", "");
  if (found->second.namespaced) path += "/namespaces/" + url_encode(space.empty() ? "default" : space);
  return std::optional{fmt::format("{}/{}/{}", path, found->second.plural, url_encode(metadata.value("name", "")))};
}

Result<Json> KubeClient::find(const Json& object) {
  const auto path = TRY(path_of(object));
  if (!path) return Json();
  const HttpResponse response = TRY(send("GET", *path));
  if (response.status == not_found) return Json();
  if (!response.ok()) return fail(fmt::format("cannot read {}: {}", object_name(object), api_message(response)));
  return parse_json(response.body, *path);
}

void KubeClient::apply(const Json& object, const std::optional<Origin>& origin, ClusterReport& report) {
  const std::string name = object_name(object);
  if (report.settled.contains(object_key(name, origin))) return;
  const auto path = path_of(object);
  if (!path) return add_once(report.waiting, path.error());
  if (*path) {
    return record_answer(report, name, origin,
                         send("PATCH", **path + "?fieldManager=podstage&force=true", pretty_json(object),
                              "application/apply-patch+yaml"));
  }
  if (is_helm_object(object)) return report.helm_charts.push_back(name);
  report.waiting.push_back({origin,
                            fmt::format("{}: the API has no such kind in {}", name, object.value("apiVersion", "")),
                            "if this lasts, correct the kind, or install its CustomResourceDefinition"});
}

std::string object_key(const std::string& name, const std::optional<Origin>& origin) {
  return origin ? fmt::format("{}: {}", describe(*origin), name) : name;
}

std::string object_name(const Json& object) {
  const std::string space = object["metadata"].value("namespace", "");
  return fmt::format("{} {}{}", object.value("kind", ""), space.empty() ? "" : space + '/',
                     object["metadata"].value("name", ""));
}

bool is_helm_object(const Json& object) { return object.value("apiVersion", "").starts_with("helm.cattle.io/"); }

void record_answer(ClusterReport& report, const std::string& name, const std::optional<Origin>& origin,
                   const Result<HttpResponse>& answer) {
  if (!answer) return add_once(report.waiting, answer.error());
  if (answer->ok() || !may_pass(*answer)) report.settled.insert(object_key(name, origin));
  if (answer->ok()) return report.applied.push_back(name);
  // The API may quote a value that it rejects.
  const bool may_quote_secret = name.starts_with("Secret ") && answer->status != not_found;
  const std::string problem = may_quote_secret ? fmt::format("{}: HTTP status {}", name, answer->status)
                                               : fmt::format("{}: {}", name, api_message(*answer));
  if (may_pass(*answer)) return report.waiting.push_back({origin, problem});
  report.failed.push_back(
      {origin, problem,
       origin ? "correct the object; `kubectl apply --server-side --dry-run=server -f FILE` tries it" : ""});
}

}  // namespace podstage
