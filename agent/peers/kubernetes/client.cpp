#include "peers/kubernetes/client.h"

#include "base/files.h"
#include "base/json.h"

namespace podstage {
namespace {

constexpr std::chrono::seconds watch_length{600};
constexpr int page_size = 100;
constexpr std::size_t largest_event = 16 * mib;
constexpr std::string_view no_answer = "the Kubernetes API does not answer";

Failure api_refusal(std::string_view action, const HttpResponse& response) {
  return fail(ErrorKind::refused, fmt::format("cannot {}: {}", action, api_message(response)));
}

// An ERROR event, such as "too old resource version", is the last of its watch. The next list makes up for it.
Result<> pass_event_on(std::string_view line, const KubeClient::OnChange& on_change) {
  using enum KubeClient::Change;
  return decode_json(line, "a watch event", [&](const Json& event) -> Result<> {
    for (const auto& [type, change] : {std::pair{"ADDED", added}, {"MODIFIED", modified}, {"DELETED", deleted}}) {
      if (event.at("type") == type) return on_change(change, event.at("object"));
    }
    return {};
  });
}

}  // namespace

std::string api_message(const HttpResponse& response) {
  const auto status = parse_json(response.body, {});
  if (status && status->contains("message") && (*status)["message"].is_string()) return (*status)["message"];
  return fmt::format("HTTP status {}", response.status);
}

HttpRequest KubeClient::request_for(const ApiCall& call) const {
  return {.method = call.method,
          .url = url_ + call.path,
          .headers = {{"Accept", call.accept}, {"Content-Type", call.content_type}},
          .body = call.body,
          .tls = tls_,
          .timeout = call.timeout};
}

Result<HttpResponse> KubeClient::send(const ApiCall& call, const std::stop_token& stop) const {
  return in_context(no_answer, http_.send(request_for(call), stop));
}

Result<Json> KubeClient::get(const std::string& path, const std::stop_token& stop) const {
  constexpr int not_found = 404;
  const HttpResponse response = TRY(send({.path = path}, stop));
  if (response.status == not_found) return Json();
  if (!response.ok()) return api_refusal("read " + path, response);
  return parse_json(response.body, path);
}

Result<> KubeClient::change(const ApiCall& call, const std::stop_token& stop) const {
  const HttpResponse response = TRY(send(call, stop));
  if (response.ok() || response.status == 404 || response.status == 409) return {};
  return api_refusal("change " + call.path, response);
}

Result<> KubeClient::require_ready(const std::stop_token& stop) const {
  const HttpResponse response = TRY(send({.path = "/readyz"}, stop));
  if (response.ok()) return {};
  return fail(ErrorKind::unreachable, fmt::format("the Kubernetes API is not ready (HTTP status {})", response.status));
}

Result<> KubeClient::watch(const Selection& selection, const OnChange& on_change, const std::stop_token& stop,
                           const std::function<void()>& on_listed) const {
  for (;;) {
    TRY(list_and_watch(selection, on_change, stop, on_listed));
    TRY(pause_for(std::chrono::seconds(1), stop));  // In case something on the way ends each watch at once.
  }
}

Result<> KubeClient::list_and_watch(const Selection& selection, const OnChange& on_change, const std::stop_token& stop,
                                    const std::function<void()>& on_listed) const {
  const std::string& collection = selection.collection;
  const std::string path =
      fmt::format("{}?labelSelector={}&fieldSelector={}", collection, url_encode(selection.labels),
                  url_encode(selection.name.empty() ? selection.fields : "metadata.name=" + selection.name));
  const auto accept = [&](const char* metadata) { return selection.metadata_only ? metadata : "application/json"; };
  std::string version;
  std::string next_page;
  do {
    const HttpResponse page =
        TRY(send({.path = fmt::format("{}&limit={}&continue={}", path, page_size, url_encode(next_page)),
                  .accept = accept(metadata_of_list)},
                 stop));
    if (!page.ok()) return api_refusal("list " + collection, page);
    TRY(decode_json(page.body, collection, [&](const Json& list) -> Result<> {
      for (const Json& object : list.at("items")) TRY(on_change(Change::listed, object));
      list.at("metadata").at("resourceVersion").get_to(version);
      next_page = list.at("metadata").value("continue", "");
      return {};
    }));
  } while (!next_page.empty());
  on_listed();

  // A connection that has died without a word is noticed when the watch should have ended.
  HttpRequest watch = request_for({.path = fmt::format("{}&watch=true&resourceVersion={}&timeoutSeconds={}", path,
                                                       url_encode(version), watch_length.count()),
                                   .timeout = watch_length + std::chrono::seconds(30),
                                   .accept = accept(metadata_of_object)});
  std::string pending;
  Result<> passed_on;
  watch.sink = [&](const HttpResponse&, std::string_view bytes) {
    pending += bytes;
    for (std::size_t end = 0; passed_on && (end = pending.find('\n')) != std::string::npos; pending.erase(0, end + 1)) {
      passed_on = pass_event_on(std::string_view(pending).substr(0, end), on_change);
    }
    if (pending.size() > largest_event)
      passed_on = fail(fmt::format("a watch event is larger than the limit of {}", format_bytes(largest_event)));
    return passed_on;
  };
  const auto ended = in_context(no_answer, http_.send(watch, stop));
  TRY(passed_on);
  if (const HttpResponse response = TRY(ended); !response.ok()) return api_refusal("watch " + collection, response);
  return {};
}

}  // namespace podstage
