#include "base/json.h"
#include "base/text.h"
#include "cluster/task.h"

namespace podstage {
namespace {

constexpr std::string_view rbac_group = "rbac.authorization.k8s.io";
constexpr const char* cloud_controller_user = "rke2-cloud-controller-manager";

struct AccessRule {
  std::string group;
  Strings resources;
  Strings verbs;
};

// Each is bound to the user of the same name.
std::map<std::string, std::vector<AccessRule>> cluster_roles() {
  const Strings read{"get", "list", "watch"};
  return {
      {cloud_controller_user,
       {{"coordination.k8s.io", {"leases"}, {"get", "create", "update"}},
        {"", {"events"}, {"create", "patch", "update"}},
        {"", {"nodes"}, {"*"}},
        {"", {"nodes/status", "services/status"}, {"patch"}},
        {"", {"services", "pods"}, {"get", "list", "watch", "patch", "update"}},
        {"", {"serviceaccounts", "namespaces"}, {"create", "get"}},
        {"apps", {"daemonsets"}, {"*"}},
        {"discovery.k8s.io", {"endpointslices"}, read}}},
      {"system:rke2-controller",
       {{"", {"nodes"}, {"get"}},
        {"", {"namespaces"}, {"list", "watch"}},
        {"networking.k8s.io", {"networkpolicies"}, {"list", "watch"}},
        {"", {"endpoints", "pods"}, read},
        {"discovery.k8s.io", {"endpointslices"}, read},
        {"", {"serviceaccounts/token"}, {"create"}},
        {"helm.cattle.io", {"helmcharts", "helmchartconfigs"}, {"get", "list"}}}},
      {"system:kube-proxy", {{"", {"nodes"}, {"get", "list"}}}},
  };
}

Json rbac_object(std::string_view kind, const std::string& name) {
  return {{"apiVersion", fmt::format("{}/v1", rbac_group)},
          {"kind", kind},
          {"metadata",
           {{"name", name},
            {"labels", {{"rke2.io/bootstrapping", "rbac-defaults"}}},
            {"annotations", {{"rbac.authorization.kubernetes.io/autoupdate", "true"}}}}}};
}

Json role_binding(const std::string& name, std::string_view user, std::string_view role,
                  const std::string& role_kind = "ClusterRole") {
  Json binding = rbac_object(role_kind + "Binding", name);
  if (role_kind == "Role") binding["metadata"]["namespace"] = "kube-system";
  binding["roleRef"] = {{"apiGroup", rbac_group}, {"kind", role_kind}, {"name", role}};
  binding["subjects"] = Json::array({{{"apiGroup", rbac_group}, {"kind", "User"}, {"name", user}}});
  return binding;
}

std::vector<Json> access_objects() {
  std::vector<Json> objects;
  for (const auto& [name, rules] : cluster_roles()) {
    Json role = rbac_object("ClusterRole", name);
    for (const auto& [group, resources, verbs] : rules) {
      role["rules"].push_back({{"apiGroups", Strings{group}}, {"resources", resources}, {"verbs", verbs}});
    }
    objects.push_back(std::move(role));
    objects.push_back(role_binding(name, name, name));
  }
  const std::string user = cloud_controller_user;
  objects.push_back(role_binding(user + "-auth-delegator", user, "system:auth-delegator"));
  objects.push_back(
      role_binding(user + "-authentication-reader", user, "extension-apiserver-authentication-reader", "Role"));
  objects.push_back(role_binding("kube-apiserver-kubelet-admin", "kube-apiserver", "system:kubelet-api-admin"));
  return objects;
}

bool grants(const Json& rule, const Json& wanted) {
  return !rule.contains("resourceNames") &&
         std::ranges::all_of(Strings{"apiGroups", "resources", "verbs"}, [&](auto& key) {
           const Json granted = rule.value(key, Json::array());
           return std::ranges::all_of(
               wanted[key], [&](const Json& item) { return has_item(granted, item) || has_item(granted, "*"); });
         });
}

bool is_same_subject(const Json& subject, const Json& wanted) {
  return subject.value("kind", Json()) == wanted["kind"] && subject.value("name", Json()) == wanted["name"];
}

// Rights are only ever added, as a newer RKE2 or the operator may have given more. False if there is none to add.
bool extend(Json& wanted, const Json& present) {
  if (present.value("/metadata/annotations/rbac.authorization.kubernetes.io~1autoupdate"_json_pointer, "") == "false") {
    return false;
  }
  const bool is_role = wanted.contains("rules");
  const char* key = is_role ? "rules" : "subjects";
  Json list = present.contains(key) && present[key].is_array() ? present[key] : Json::array();
  const std::size_t before = list.size();
  for (const Json& item : wanted[key]) {
    const auto covers = [&](const Json& old) { return is_role ? grants(old, item) : is_same_subject(old, item); };
    if (std::ranges::none_of(list, covers)) list.push_back(item);
  }
  wanted[key] = list;
  return list.size() > before;
}

}  // namespace

Result<> apply_access_rules(const Attempt& attempt) {
  ClusterReport& report = attempt.report;
  Objects objects(attempt.client, attempt.stop);
  for (Json& object : access_objects()) {
    const std::string name = object_name(object);
    if (report.settled.contains(name)) continue;
    const Json present = TRY(objects.find(object));
    if (!present.is_object() || extend(object, present)) {
      report.apply(objects, object);
    } else {
      record_answer(report, name, std::nullopt, HttpResponse{.status = 200});
    }
  }
  return {};
}

}  // namespace podstage
