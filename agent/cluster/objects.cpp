#include "cluster/objects.h"

#include "base/json.h"

namespace podstage {
namespace {

// The API server gives a webhook up to 30 s. An object gets that long only once it has held the others up before.
constexpr std::chrono::seconds first_timeout{10};
constexpr std::chrono::seconds later_timeout{40};

enum class Answer { applied, waiting, failed_for_now, failed };

Answer meaning_of(const std::string& name, const HttpResponse& response) {
  if (response.ok()) return Answer::applied;
  // Something else is missing yet, or the API server is starting or busy.
  if (has_item(std::array{404, 409, 429, 503}, response.status)) return Answer::waiting;
  // A bare Pod is forbidden until the controller manager has made its service account.
  if (response.status == 403) return name.starts_with("Pod ") ? Answer::waiting : Answer::failed_for_now;
  // 500 is the answer both to an object that does not fit its schema and to a webhook that is down.
  return response.status >= 500 || response.status == 401 ? Answer::failed_for_now : Answer::failed;
}

// Objects of two API groups may have the same kind and name.
std::string object_key(const std::string& name, const std::optional<Origin>& origin) {
  return origin ? fmt::format("{}: {}", describe(*origin), name) : name;
}

}  // namespace

Result<ObjectWriter::Kinds> ObjectWriter::discover(const std::string& group_path) const {
  const Json list = TRY(client_.get(group_path, stop_));
  return catching([&]() -> Result<Kinds> {
    Kinds kinds;
    for (const Json& resource : list.is_null() ? Json::array() : list.at("resources")) {
      const std::string plural = resource.at("name");
      if (!contains(plural, "/")) kinds[resource.at("kind")] = {plural, resource.at("namespaced")};
    }
    return kinds;
  });
}

Result<std::optional<std::string>> ObjectWriter::path_of(const Json& object) {
  const std::string version = object["apiVersion"];
  const auto group = cut(version, '/');
  std::string path = group ? fmt::format("/apis/{}/{}", url_encode(group->first), url_encode(group->second))
                           : "/api/" + url_encode(version);
  if (!served_.contains(path)) served_.emplace(path, discover(path));
  const Result<Kinds>& kinds = served_[path];
  if (!kinds) return fail(kinds.error());
  const auto found = kinds->find(object["kind"]);
  if (found == kinds->end()) return std::optional<std::string>{};
  const Json& metadata = object["metadata"];
  const std::string space = metadata.value("namespace", "");
  if (found->second.namespaced) path += "/namespaces/" + url_encode(space.empty() ? "default" : space);
  return std::optional{fmt::format("{}/{}/{}", path, found->second.plural, url_encode(metadata.value("name", "")))};
}

Result<Json> ObjectWriter::find(const Json& object) {
  const auto path = TRY(path_of(object));
  return path ? client_.get(*path, stop_) : Json();
}

void ObjectWriter::apply(const Json& object, const std::optional<Origin>& origin) {
  const std::string name = object_name(object);
  const std::string key = object_key(name, origin);
  if (report_.settled.contains(key)) return;
  const auto path = path_of(object);
  if (!path) return add_once(report_.waiting, path.error());
  if (*path) {
    const ApiCall call{"PATCH", **path + "?fieldManager=podstage&force=true", pretty_json(object),
                       "application/apply-patch+yaml", report_.retried.contains(key) ? later_timeout : first_timeout};
    return record_answer(report_, name, origin, client_.send(call, stop_));
  }
  if (is_helm_object(object)) return report_.helm_charts.push_back(name);
  report_.waiting.push_back({origin,
                             fmt::format("{}: the API has no such kind in {}", name, object.value("apiVersion", "")),
                             "if this lasts, correct the kind, or install its CustomResourceDefinition"});
}

std::string object_name(const Json& object) {
  const std::string space = object["metadata"].value("namespace", "");
  return fmt::format("{} {}{}", object.value("kind", ""), space.empty() ? "" : space + '/',
                     object["metadata"].value("name", ""));
}

bool is_helm_object(const Json& object) { return object.value("apiVersion", "").starts_with("helm.cattle.io/"); }

void record_answer(ClusterReport& report, const std::string& name, const std::optional<Origin>& origin,
                   const Result<HttpResponse>& answer) {
  const std::string key = object_key(name, origin);
  report.retried.erase(key);
  if (!answer && answer.error().kind != ErrorKind::timed_out) return add_once(report.waiting, answer.error());
  if (!answer) {
    report.retried.insert(key);
    return add_once(report.failed, {origin, name + ": the API did not answer in time",
                                    "look for a slow admission webhook; podstage tries again"});
  }
  const Answer meaning = meaning_of(name, *answer);
  if (meaning == Answer::applied || meaning == Answer::failed) report.settled.insert(key);
  if (meaning == Answer::failed_for_now) report.retried.insert(key);
  if (meaning == Answer::applied) return add_once(report.applied, name);
  // The API may quote a value that it rejects.
  const bool may_quote_secret = name.starts_with("Secret ") && answer->status != 404;
  const std::string problem = fmt::format(
      "{}: {}", name, may_quote_secret ? fmt::format("HTTP status {}", answer->status) : api_message(*answer));
  if (meaning == Answer::waiting) return report.waiting.push_back({origin, problem});
  add_once(report.failed,
           {origin, problem,
            origin ? "correct the object; `kubectl apply --server-side --dry-run=server -f FILE` tries it" : ""});
}

}  // namespace podstage
