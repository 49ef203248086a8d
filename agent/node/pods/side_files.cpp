#include "node/pods/side_files.h"

#include "base/json.h"
#include "base/yaml/yaml.h"
#include "config/release/differences.h"
#include "node/pods/document.h"
#include "node/pods/etcd_config.h"

namespace podstage {
namespace {

Json pod_security_admission(const NodeConfig& config) {
  Json defaults{{"enforce", "privileged"}, {"enforce-version", "latest"}};
  Strings exempt;
  if (config.settings.profile == Profile::cis) {
    for (const std::string mode : {"enforce", "audit", "warn"}) {
      defaults[mode] = "restricted";
      defaults[mode + "-version"] = "latest";
    }
    exempt = {"kube-system"};
    if (!since::cis_operator_not_exempt.covers(config.release.version)) exempt.emplace_back("cis-operator-system");
    if (since::compliance_operator_exempt.covers(config.release.version)) {
      exempt.emplace_back("compliance-operator-system");
    }
    exempt.emplace_back("tigera-operator");
  }
  const Json configuration{
      {"apiVersion", "pod-security.admission.config.k8s.io/v1beta1"},
      {"kind", "PodSecurityConfiguration"},
      {"defaults", defaults},
      {"exemptions", {{"usernames", Json::array()}, {"runtimeClasses", Json::array()}, {"namespaces", exempt}}}};
  return {{"apiVersion", "apiserver.config.k8s.io/v1"},
          {"kind", "AdmissionConfiguration"},
          {"plugins", Json::array({{{"name", "PodSecurity"}, {"configuration", configuration}}})}};
}

Json silent_audit_policy() {
  return {{"apiVersion", "audit.k8s.io/v1"}, {"kind", "Policy"}, {"rules", Json::array({{{"level", "None"}}})}};
}

Json egress_selector(const NodeConfig& config, const PodFacts& facts) {
  Json connection{{"proxyProtocol", "Direct"}};
  if (facts.has_supervisor && config.settings.egress_mode != EgressMode::disabled) {
    const fs::path tls = config.layout().tls();
    const SocketAddress supervisor{config.settings.bind_address.value_or(config.loopback()), supervisor_port};
    const Json files{{"caBundle", tls / "server-ca.crt"},
                     {"clientKey", tls / "client-kube-apiserver.key"},
                     {"clientCert", tls / "client-kube-apiserver.crt"}};
    connection = {{"proxyProtocol", "HTTPConnect"},
                  {"transport", {{"tcp", {{"url", "https://" + supervisor.text()}, {"tlsConfig", files}}}}}};
  }
  return {{"apiVersion", "apiserver.k8s.io/v1beta1"},
          {"kind", "EgressSelectorConfiguration"},
          {"egressSelections", Json::array({{{"name", "cluster"}, {"connection", connection}}})}};
}

Json cloud_config(const NodeConfig& config, const PodFacts& facts) {
  const Settings& settings = config.settings;
  const std::string& registry = settings.system_default_registry;
  const std::string repository =
      fmt::format("{}{}{}:", registry, registry.empty() ? "" : "/", config.release.service_lb.repository);
  std::string image = repository + config.release.service_lb.tag;
  // While nothing runs that image, its tag is no reason to restart the pod.
  if (const auto old = facts.files.find(cloud_config_file(config.layout()));
      old != facts.files.end() && !settings.servicelb) {
    const std::string old_image = text_at(read_document(old->second), "/lbImage");
    if (old_image.starts_with(repository)) image = old_image;
  }
  return {{"lbDefaultPriorityClassName", "system-node-critical"},
          {"lbEnabled", settings.servicelb},
          {"lbImage", image},
          {"lbNamespace", settings.servicelb_namespace},
          {"nodeEnabled", config.builtin_cloud_controller()},
          {"rootless", false}};
}

}  // namespace

std::vector<SideFile> side_files(const NodeConfig& config, const PodFacts& facts) {
  const Settings& settings = config.settings;
  const Layout& layout = config.layout();
  constexpr auto never = ManagedFile::Rewrite::never;
  std::vector<SideFile> files;
  if (settings.pod_security_admission.empty()) {
    files.push_back(
        {{.path = admission_file(settings), .content = to_yaml(pod_security_admission(config)), .directory_mode = 0755},
         Component::kube_apiserver});
  }
  if (config.is_server()) {
    files.push_back({{egress_file(layout), pretty_json(egress_selector(config, facts))}, Component::kube_apiserver});
    files.push_back(
        {{cloud_config_file(layout), pretty_json(cloud_config(config, facts))}, Component::cloud_controller_manager});
  }
  if (config.runs(Component::kube_apiserver) && !settings.audit_policy_file.empty()) {
    files.push_back({{.path = settings.audit_policy_file,
                      .content = to_yaml(silent_audit_policy()),
                      .directory_mode = 0755,
                      .rewrite = never}});
  }
  if (config.runs(Component::etcd)) {
    const auto owner = config.etcd_owner();
    files.push_back({{.path = etcd_name_file(layout),
                      .content = etcd_member_name(config, facts),
                      .owner = owner,
                      .rewrite = never}});
    files.push_back({{.path = etcd_config_file(layout), .content = to_yaml(etcd_config(config, facts)), .owner = owner},
                     Component::etcd});
  }

  for (auto& [file, reader] : files) {
    const auto old = facts.files.find(file.path);
    if (old != facts.files.end() &&
        (file.rewrite == never || read_document(old->second) == read_document(file.content))) {
      file.content = old->second;
    }
  }
  return files;
}

bool is_operator_file(const Layout& layout, const std::vector<SideFile>& generated, const fs::path& path) {
  const auto is_in = [&](const fs::path& folder) { return path.native().starts_with((folder / "").native()); };
  if (is_in(layout.tls()) || is_in(layout.cred()) || is_in(layout.etcd()) || path.parent_path() == layout.agent())
    return false;
  return std::ranges::none_of(generated, [&](const SideFile& side) {
    return side.file.path == path && side.file.rewrite == ManagedFile::Rewrite::when_different;
  });
}

}  // namespace podstage
