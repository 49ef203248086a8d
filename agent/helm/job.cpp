#include "helm/job.h"

#include "addons/objects.h"
#include "base/crypto.h"
#include "base/yaml/yaml.h"
#include "config/release/differences.h"
#include "config/settings/quantities.h"
#include "node/pods/document.h"

namespace podstage {
namespace {

const Json::json_pointer job_variables("/spec/template/spec/containers/0/env");

Json bootstrap_tolerations() {
  return Json::parse(R"([
    {"key": "node.kubernetes.io/not-ready", "effect": "NoSchedule"},
    {"key": "node.kubernetes.io/network-unavailable", "effect": "NoSchedule"},
    {"key": "node.cloudprovider.kubernetes.io/uninitialized", "operator": "Equal", "value": "true", "effect": "NoSchedule"},
    {"key": "CriticalAddonsOnly", "operator": "Exists"},
    {"key": "node-role.kubernetes.io/etcd", "operator": "Exists", "effect": "NoExecute"},
    {"key": "node-role.kubernetes.io/control-plane", "operator": "Exists", "effect": "NoSchedule"}])");
}

// Helm would take a comma for the start of the next value.
std::string with_commas_escaped(std::string_view text) {
  std::string escaped;
  bool is_escaped = false;
  for (const char letter : text) {
    if (letter == ',' && !is_escaped) escaped += '\\';
    escaped += letter;
    is_escaped = letter == '\\' && !is_escaped;
  }
  return escaped;
}

class JobBuilder {
 public:
  JobBuilder(const ChartInputs& inputs, const JobSettings& settings) : inputs_(inputs), settings_(settings) {}

  ChartJob build() {
    Json job = owned("batch/v1", "Job", fmt::format("helm-{}-{}", deletes_ ? "delete" : "install", name_));
    job["metadata"]["labels"][chart_label] = name_;
    job["status"] = Json::object();
    job["spec"] = {{"backoffLimit", spec_.value("backOffLimit", 1000)},
                   {"template", {{"metadata", stamped({{"labels", {{chart_label, name_}}}})}, {"spec", pod()}}}};
    for (const auto& [name, value] : variables()) set_job_variable(job, name, value);
    job["spec"]["template"]["metadata"]["annotations"][config_hash_key] = hash(job["spec"]);

    Json account = owned("v1", "ServiceAccount", "helm-" + name_);
    account["automountServiceAccountToken"] = true;
    Json binding =
        bare_object("rbac.authorization.k8s.io/v1", "ClusterRoleBinding", "", fmt::format("helm-{}-{}", space_, name_));
    binding["roleRef"] = {
        {"apiGroup", "rbac.authorization.k8s.io"}, {"kind", "ClusterRole"}, {"name", "cluster-admin"}};
    binding["subjects"] = Json::array({{{"kind", "ServiceAccount"}, {"name", "helm-" + name_}, {"namespace", space_}}});
    ChartJob made{{deletes_ ? "helm-chart-registration" : "helm-controller-chart-registration",
                   kind_text(inputs_.chart), name_, space_},
                  job,
                  {account, binding}};
    if (has_content_) made.companions.insert(made.companions.end(), {content_, values_});
    return made;
  }

 private:
  [[nodiscard]] std::string text(const std::string& field, const std::string& otherwise = {}) const {
    const std::string value = text_at(spec_, '/' + field);
    return value.empty() ? otherwise : value;
  }
  [[nodiscard]] bool flag(const std::string& field) const { return value_at(spec_, '/' + field) == true; }

  // The HelmChartConfig's, if that has the field.
  [[nodiscard]] Json overridable(const std::string& field, const Json& otherwise) const {
    for (const Json* object : {&inputs_.config, &inputs_.chart}) {
      if (Json value = value_at(*object, "/spec/" + field); !value.is_null() && value != "") return value;
    }
    return otherwise;
  }

  [[nodiscard]] Json stamped(Json metadata) const {
    if (!since::no_creation_timestamp.covers(settings_.release)) metadata["creationTimestamp"] = nullptr;
    return metadata;
  }

  [[nodiscard]] Json owned(std::string_view version, std::string_view kind, const std::string& name) const {
    Json object = bare_object(version, kind, space_, name);
    object["metadata"] = stamped(object["metadata"]);
    object["metadata"]["ownerReferences"] = Json::array({{{"apiVersion", "helm.cattle.io/v1"},
                                                          {"kind", "HelmChart"},
                                                          {"name", name_},
                                                          {"uid", text_at(inputs_.chart, "/metadata/uid")},
                                                          {"controller", false},
                                                          {"blockOwnerDeletion", false}}});
    return object;
  }

  [[nodiscard]] Strings arguments() const {
    if (deletes_) return {"delete"};
    Strings all{"install"};
    if (!text("targetNamespace").empty()) all.insert(all.end(), {"--namespace", text("targetNamespace")});
    if (flag("createNamespace")) all.emplace_back("--create-namespace");
    if (flag("takeOwnership")) all.emplace_back("--take-ownership");
    if (!text("version").empty()) all.insert(all.end(), {"--version", text("version")});
    const Json set = spec_.value("set", Json::object());
    for (const auto& [key, value] : set.items()) {
      const std::string written = value.is_string() ? value.get<std::string>() : value.dump();
      const bool is_typed = !value.is_string() || has_item(Strings{"true", "false", "null"}, to_lower(written));
      all.insert(all.end(), {is_typed ? "--set" : "--set-string", key + '=' + with_commas_escaped(written)});
    }
    return all;
  }

  [[nodiscard]] KeyValues variables() const {
    KeyValues all{{"NAME", name_},
                  {"VERSION", text("version")},
                  {"REPO", text("repo")},
                  {"HELM_DRIVER", text("driver", "secret")},
                  {"CHART_NAMESPACE", space_},
                  {"CHART", (text("repo").empty() ? "" : name_ + '/') + text("chart")},
                  {"HELM_VERSION", text("helmVersion")},
                  {"TARGET_NAMESPACE", text("targetNamespace", space_)},
                  {"AUTH_PASS_CREDENTIALS", fmt::to_string(flag("authPassCredentials"))},
                  {"INSECURE_SKIP_TLS_VERIFY", fmt::to_string(flag("insecureSkipTLSVerify"))},
                  {"PLAIN_HTTP", fmt::to_string(flag("plainHTTP"))}};
    if (const auto timeout = parse_go_duration(text("timeout")))
      all.emplace_back("TIMEOUT", format_go_duration(*timeout));
    if (flag("bootstrap")) {
      all.insert(all.end(), {{"KUBERNETES_SERVICE_HOST", "127.0.0.1"},
                             {"KUBERNETES_SERVICE_PORT", fmt::to_string(api_port)},
                             {"BOOTSTRAP", "true"}});
    }
    for (const char* name :
         {"all_proxy", "ALL_PROXY", "http_proxy", "HTTP_PROXY", "https_proxy", "HTTPS_PROXY", "no_proxy", "NO_PROXY"}) {
      if (const std::string value = value_of(settings_.proxies, name); !value.empty()) all.emplace_back(name, value);
    }
    all.emplace_back("FAILURE_POLICY", overridable("failurePolicy", "reinstall"));
    if (labels_release_) {
      all.insert(all.end(), {{"SERVER_SIDE", overridable("serverSide", "auto")},
                             {"FORCE_CONFLICTS", overridable("forceConflicts", false).dump()}});
    }
    return all;
  }

  // Adds the values of the HelmChart, or of its HelmChartConfig, to the Secret and to the volume's sources.
  void add_values(const Json& object, const std::string& kind, int rank, Json& sources) {
    const auto file = [&](int number, std::string_view part) {
      return fmt::format("values-{}-{:03}-{}-{}.yaml", rank, number, kind, part);
    };
    const auto add = [&](const std::string& key, const std::string& content, const std::string& path) {
      if (content.empty()) return;
      values_["data"][key] = to_base64(content);
      sources[0]["secret"]["items"].push_back({{"key", key}, {"path", path}});
    };
    const Json structured = value_at(object, "/spec/values");
    add(kind + "ValuesContent", text_at(object, "/spec/valuesContent"), file(0, "ValuesContent"));
    add(kind + "Values", structured.empty() ? "" : to_yaml(structured), file(1, "Values"));
    add("RepoCA", text_at(object, "/spec/repoCA"), "ca-file.pem");
    int number = knows_revision_ ? 1 : 0;
    for (const Json& secret : value_at(object, "/spec/valuesSecrets")) {
      Json source{{"name", text_at(secret, "/name")}, {"optional", value_at(secret, "/ignoreUpdates") == true}};
      if (source["name"] == values_["metadata"]["name"]) continue;
      for (const Json& key : value_at(secret, "/keys"))
        source["items"].push_back({{"key", key}, {"path", file(++number, "ValuesSecret")}});
      if (source.contains("items")) sources.push_back({{"secret", source}});
    }
  }

  [[nodiscard]] Json pod() {
    const std::string own_image{trim(text("jobImage"))};
    Json container{{"name", "helm"},
                   {"image", own_image.empty() ? settings_.image : own_image},
                   {"imagePullPolicy", "IfNotPresent"},
                   {"args", arguments()},
                   {"resources", settings_.resources},
                   {"securityContext", spec_.value("securityContext", R"({"allowPrivilegeEscalation": false,
                       "capabilities": {"drop": ["ALL"]}, "readOnlyRootFilesystem": true})"_json)}};
    Json pod{{"restartPolicy", "OnFailure"},
             {"serviceAccountName", "helm-" + name_},
             {"nodeSelector", {{"kubernetes.io/os", "linux"}}},
             {"securityContext",
              spec_.value("podSecurityContext",
                          R"({"runAsNonRoot": true, "seccompProfile": {"type": "RuntimeDefault"}})"_json)}};
    if (knows_revision_) pod["priorityClassName"] = "system-cluster-critical";
    if (flag("bootstrap")) {
      pod["nodeSelector"]["node-role.kubernetes.io/control-plane"] = "true";
      pod.update({{"hostNetwork", true}, {"tolerations", bootstrap_tolerations()}});
    }
    for (const Json& toleration : settings_.tolerations) pod["tolerations"].push_back(toleration);

    const auto mount = [&](const char* name, const std::string& path, const std::string& type, Json source) {
      if (knows_revision_ && type != "emptyDir") source["defaultMode"] = 0644;
      pod["volumes"].push_back({{"name", name}, {type, source}});
      container["volumeMounts"].push_back({{"name", name}, {"mountPath", path}});
    };
    const std::string home = "/home/klipper-helm/";
    for (const auto& [name, path] : KeyValues{{"klipper-helm", home + ".helm"},
                                              {"klipper-cache", home + ".cache"},
                                              {"klipper-config", home + ".config"},
                                              {"tmp", "/tmp"}}) {
      mount(name.c_str(), path, "emptyDir", {{"medium", "Memory"}});
    }
    if (spec_.contains("authSecret")) mount("auth", "/auth", "secret", {{"secretName", text("authSecret/name")}});
    if (spec_.contains("dockerRegistrySecret")) {
      mount("dockerconfig", home + ".docker", "secret",
            {{"secretName", text("dockerRegistrySecret/name")},
             {"items", R"([{"key": ".dockerconfigjson", "path": "config.json"}])"_json}});
    }
    if (spec_.contains("repoCAConfigMap"))
      mount("ca-files", "/ca-files", "configMap", {{"name", text("repoCAConfigMap/name")}});
    if (has_content_) {
      values_["type"] = "helmcharts.helm.cattle.io/values";
      Json sources = Json::array({{{"secret", {{"name", values_["metadata"]["name"]}}}}});
      add_values(inputs_.chart, "HelmChart", 0, sources);
      add_values(inputs_.config, "HelmChartConfig", 1, sources);
      mount("values", "/config", "projected", {{"sources", sources}});
      if (!text("chartContent").empty()) content_["data"][name_ + ".tgz.base64"] = text("chartContent");
      mount("content", "/chart", "configMap", {{"name", content_["metadata"]["name"]}});
    }
    pod["containers"] = Json::array({container});
    return pod;
  }

  [[nodiscard]] std::string hash(const Json& job_spec) const {
    Sha256 hash;
    if (labels_release_) hash.update(job_spec["backoffLimit"].dump() + go_json(job_spec["template"]) + '\n');
    const auto add_data = [&](const Json& object) {
      const Json data = value_at(object, "/data");
      for (const auto& [key, value] : data.items()) hash.update(key + text_at(value, ""));
    };
    add_data(content_);
    add_data(values_);
    for (const std::string& name : inputs_.values_secrets()) {
      if (has_content_ && inputs_.secrets.contains(name)) add_data(inputs_.secrets.at(name));
    }
    std::string digits = hash.finish();
    std::ranges::transform(digits, digits.begin(), ::toupper);
    return "SHA256=" + digits;
  }

  const ChartInputs& inputs_;
  const JobSettings& settings_;
  const Json spec_ = value_at(inputs_.chart, "/spec");
  const std::string name_ = text_at(inputs_.chart, "/metadata/name");
  const std::string space_ = text_at(inputs_.chart, "/metadata/namespace");
  const bool deletes_ = is_being_deleted(inputs_.chart);
  const bool knows_revision_ = since::helm_job_knows_revision.covers(settings_.release);
  const bool labels_release_ = since::helm_job_labels_release.covers(settings_.release);
  const bool has_content_ = !deletes_ || !labels_release_;
  Json content_ = owned("v1", "ConfigMap", "chart-content-" + name_);
  Json values_ = owned("v1", "Secret", "chart-values-" + name_);
};

}  // namespace

JobSettings JobSettings::of(const NodeConfig& config) {
  const ChartSettings& charts = config.settings.charts;
  const std::string& registry = config.settings.system_default_registry;
  const Reference& image = config.release.helm_job;
  const Json usual =
      since::helm_job_knows_revision.covers(config.release.version)
          ? R"({"requests": {"cpu": "100m", "memory": "10M"}, "limits": {"cpu": "32", "memory": "32G"}})"_json
          : Json::object();
  return {config.release.version,
          charts.job_image
              ? charts.job_image_text
              : fmt::format("{}{}:{}", registry.empty() ? "" : registry + '/', image.repository, image.tag),
          parse_json(charts.job_resources, {}).value_or(usual), parse_json(charts.job_tolerations, {}).value_or(Json()),
          config.proxy_environment()};
}

Strings ChartInputs::values_secrets() const {
  Strings names;
  for (const Json* object : {&chart, &config}) {
    for (const Json& secret : value_at(*object, "/spec/valuesSecrets")) {
      if (value_at(secret, "/ignoreUpdates") != true) names.push_back(text_at(secret, "/name"));
    }
  }
  std::erase(names, "chart-values-" + text_at(chart, "/metadata/name"));
  std::erase(names, "");
  return names;
}

ChartJob ChartJob::of(const ChartInputs& inputs, const JobSettings& settings) {
  return JobBuilder(inputs, settings).build();
}

std::string ChartJob::config_hash() const {
  return job["spec"]["template"]["metadata"]["annotations"][config_hash_key].get<std::string>().substr(7, 63);
}

std::string job_variable(const Json& job, std::string_view name) {
  for (const Json& variable : value_at(job, job_variables.to_string())) {
    if (text_at(variable, "/name") == name) return text_at(variable, "/value");
  }
  return {};
}

void set_job_variable(Json& job, const std::string& name, const std::string& value) {
  Json& all = job[job_variables];
  const Json variable = value.empty() ? Json{{"name", name}} : Json{{"name", name}, {"value", value}};
  const auto found = std::ranges::find(all, name, [](const Json& one) { return text_at(one, "/name"); });
  found == all.end() ? all.push_back(variable) : void(*found = variable);
}

bool job_is(const Json& job, std::string_view condition) {
  return std::ranges::any_of(value_at(job, "/status/conditions"), [&](const Json& one) {
    return text_at(one, "/type") == condition && text_at(one, "/status") == "True";
  });
}

}  // namespace podstage
