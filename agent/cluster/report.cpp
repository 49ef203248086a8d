#include "cluster/report.h"

#include "base/json.h"

namespace podstage {
namespace {

// The API server gives a webhook up to 30 s. An object gets that long only once it has held up the rest of its file.
constexpr std::chrono::seconds first_timeout{10};
constexpr std::chrono::seconds later_timeout{40};

enum class Answer { applied, waiting, failed_for_now, failed };

Answer meaning_of(const std::string& name, const HttpResponse& response) {
  if (response.ok()) return Answer::applied;
  // Something else is missing yet, or the API server is starting or busy.
  if (has_item(std::array{404, 409, 429, 503}, response.status)) return Answer::waiting;
  // A bare Pod is forbidden until the controller manager has made its service account.
  if (response.status == 403) return name.starts_with("Pod ") ? Answer::waiting : Answer::failed_for_now;
  // 500 is the answer to a webhook that is down.
  return response.status >= 500 || response.status == 401 ? Answer::failed_for_now : Answer::failed;
}

// Objects of two API groups may have the same kind and name.
std::string object_key(const std::string& name, const std::optional<Origin>& origin) {
  return origin ? fmt::format("{}: {}", describe(*origin), name) : name;
}

}  // namespace

void ClusterReport::apply(Objects& objects, const Json& object, const std::optional<Origin>& origin) {
  const std::string name = object_name(object);
  const std::string key = object_key(name, origin);
  if (!settled.contains(key))
    record_answer(*this, name, origin, objects.apply(object, retried.contains(key) ? later_timeout : first_timeout));
}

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
  if (meaning == Answer::failed) ++report.refused;
  if (meaning == Answer::failed_for_now) report.retried.insert(key);
  if (meaning == Answer::applied) return add_once(report.applied, name);
  const std::string problem = refusal_of(name, *answer);
  if (meaning == Answer::waiting) return report.waiting.push_back({origin, problem});
  add_once(report.failed,
           {origin, problem, origin ? "correct the object; `kubectl apply --dry-run=server -f FILE` tries it" : ""});
}

}  // namespace podstage
