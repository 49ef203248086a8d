#include "support/fake_api.h"

namespace podstage::test {
namespace {

HttpResponse answer(const Json& body) { return {.status = 200, .body = body.dump()}; }
Json node_object(const std::string& uid) { return {{"metadata", {{"uid", uid}}}}; }

Json served_kinds() {
  Json kinds;
  for (const std::string kind :
       {"ConfigMap", "ClusterRole", "ClusterRoleBinding", "RoleBinding", "Addon", "CustomResourceDefinition"}) {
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
  const bool for_own_node = path.filename() == "nodes" && contains(request.url, "node-1");
  if (request.sink && for_own_node) return watch_own_node(request, stop);
  if (request.sink) return fail(pause_for(std::chrono::hours(1), stop).error());
  if (request.method == "DELETE") cluster.change([&](Cluster& it) { it.deleted.push_back(path.filename()); });
  if (request.method == "PATCH" && !contains(request.body, "snapshots-timestamp"))
    cluster.change([&](Cluster& it) { it.patches[path.filename()] = request.body; });
  if (request.method == "POST")
    cluster.change([&](Cluster& it) { it.patches[Json::parse(request.body)["metadata"]["name"]] = request.body; });
  if (request.method == "GET" && has_item(now.addons, path.filename())) {
    return answer({{"apiVersion", "k3s.cattle.io/v1"},
                   {"kind", "Addon"},
                   {"metadata", {{"name", path.filename()}, {"namespace", "kube-system"}}}});
  }
  if (path.filename() == "v1") return answer(served_kinds());
  const auto list = [&](const Json& items) {
    return answer({{"metadata", {{"resourceVersion", "v" + now.node_uid}}}, {"items", items}});
  };
  if (for_own_node) return list(now.node_uid.empty() ? Json::array() : Json::array({node_object(now.node_uid)}));
  if (path.filename() == "nodes") return list(now.other_nodes);
  if (request.method == "GET" &&
      has_item(Strings{"etcdsnapshotfiles", "configmaps", "helmcharts", "helmchartconfigs", "jobs"}, path.filename()))
    return list(Json::array());
  if (path.filename() == "endpointslices") {
    return list(Json::parse(R"([{"endpoints": [{"addresses": ["10.0.0.1"]}], "ports": [{"port": 6443}]}])"));
  }
  const bool exists = has_item(Strings{"readyz", "node-1", "extension-apiserver-authentication"}, path.filename());
  return HttpResponse{.status = request.method == "GET" && !exists ? 404 : 200};
}

Result<HttpResponse> FakeApi::watch_own_node(const HttpRequest& request, const std::stop_token& stop) {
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
