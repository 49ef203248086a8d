#include "support/fake_api.h"

#include "base/json.h"

namespace podstage::test {
namespace {

HttpResponse answer(const Json& body) { return {.status = 200, .body = body.dump()}; }
Json node_object(const std::string& uid) { return {{"metadata", {{"uid", uid}}}}; }

Json served_kinds() {
  Json kinds;
  for (const std::string kind : {"ConfigMap", "ClusterRole", "ClusterRoleBinding", "RoleBinding"}) {
    kinds.push_back({{"kind", kind}, {"name", to_lower(kind) + "s"}, {"namespaced", !kind.starts_with("Cluster")}});
  }
  return {{"resources", kinds}};
}

}  // namespace

Result<HttpResponse> FakeApi::send(const HttpRequest& request, const std::stop_token& stop) {
  const Cluster now = cluster.get();
  const fs::path path = parse_url(request.url).value_or(Url{}).path;
  if (!now.is_up) return fail(ErrorKind::unreachable, "connection refused");
  if (contains(path.filename().native(), "slow")) return fail(ErrorKind::timed_out, "timed out");
  if (request.sink) return watch(request, stop);
  if (request.method == "PATCH") cluster.change([&](Cluster& it) { it.patches[path.filename()] = request.body; });
  if (path.filename() == "v1") return answer(served_kinds());
  if (path.filename() == "nodes") {
    return answer({{"metadata", {{"resourceVersion", "v" + now.node_uid}}},
                   {"items", now.node_uid.empty() ? Json::array() : Json::array({node_object(now.node_uid)})}});
  }
  return HttpResponse{.status = request.method == "GET" && contains(path.native(), "rbac") ? 404 : 200};
}

Result<HttpResponse> FakeApi::watch(const HttpRequest& request, const std::stop_token& stop) {
  cluster.change([](Cluster& it) { ++it.watches; });
  Result<> open;
  for (std::string told; open; open = open.and_then([&] { return pause_for(std::chrono::milliseconds(5), stop); })) {
    const Cluster now = cluster.get();
    const bool is_known = now.node_uid == told || contains(request.url, "resourceVersion=v" + now.node_uid + "&");
    if (!now.is_up) open = fail(ErrorKind::unreachable, "connection reset");
    if (!open || is_known || now.node_uid.empty()) continue;
    told = now.node_uid;
    // In two pieces, as a network may deliver it.
    const std::string event = Json{{"type", "ADDED"}, {"object", node_object(told)}}.dump() + "\n";
    open = request.sink({}, event.substr(0, 9)).and_then([&] { return request.sink({}, event.substr(9)); });
  }
  cluster.change([](Cluster& it) { --it.watches; });
  return fail(open.error());
}

}  // namespace podstage::test
