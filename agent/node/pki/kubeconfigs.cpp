#include "base/crypto.h"
#include "base/json.h"
#include "base/yaml/yaml.h"
#include "node/pki/planner.h"

namespace podstage {
namespace {

struct KubeconfigNames {
  std::string_view cluster;
  std::string_view user;
  std::string_view context;
};

Json kubeconfig(const KubeconfigNames& names, const Json& cluster, const Json& user, Json context = Json::object()) {
  context["cluster"] = names.cluster;
  context["user"] = names.user;
  return {
      {"apiVersion", "v1"},
      {"kind", "Config"},
      {"clusters", Json::array({{{"name", names.cluster}, {"cluster", cluster}}})},
      {"users", Json::array({{{"name", names.user}, {"user", user}}})},
      {"contexts", Json::array({{{"name", names.context}, {"context", context}}})},
      {"current-context", names.context},
  };
}

// Pods hash their kubeconfigs, so one that already says the same keeps its bytes.
Result<std::string> kubeconfig_text(const CredentialPlanner& planner, const fs::path& path, const Json& wanted) {
  const std::string text = TRY(planner.read(path)).value_or("");
  if (const auto documents = parse_yaml(text, path); documents && documents->size() == 1) {
    const Json present = yaml_to_json(documents->front());
    const auto same = [&](const char* key) { return present.contains(key) && present[key] == wanted[key]; };
    if (same("clusters") && same("users")) return text;
  }
  return to_yaml(wanted);
}

Result<> plan_kubeconfigs(CredentialPlanner& planner, const std::vector<Leaf>& leaves, const fs::path& certificates,
                          const fs::path& folder, const std::string& url) {
  for (const Leaf& leaf : leaves) {
    if (leaf.kubeconfig.empty()) continue;
    const Json wanted =
        kubeconfig({"local", "user", "Default"},
                   {{"server", url}, {"certificate-authority", certificates / certificate_name(server_ca.stem)}},
                   {{"client-certificate", certificates / certificate_name(leaf.stem)},
                    {"client-key", certificates / key_name(leaf.stem)}},
                   {{"namespace", "default"}});
    const fs::path path = folder / kubeconfig_name(leaf.kubeconfig);
    const std::string text = TRY(kubeconfig_text(planner, path, wanted));
    TRY(planner.want({path, text}));
  }
  return {};
}

Result<> plan_admin_kubeconfig(CredentialPlanner& planner, const std::string& host) {
  const Settings& settings = planner.config.settings;
  const fs::path tls = settings.layout.tls();
  const std::string authority = to_base64(TRY(planner.require(tls / "server-ca.crt")));
  const std::string certificate = to_base64(TRY(planner.require(tls / "client-admin.crt")));
  const std::string key = to_base64(TRY(planner.require(tls / "client-admin.key")));
  const Json wanted = kubeconfig({"default", "default", "default"},
                                 {{"server", api_url(host)}, {"certificate-authority-data", authority}},
                                 {{"client-certificate-data", certificate}, {"client-key-data", key}});

  const fs::path usual = fs::path(rke2_etc) / "rke2.yaml";
  ManagedFile file{
      .path = settings.write_kubeconfig.empty() ? usual : ("/" / settings.write_kubeconfig).lexically_normal(),
      .mode = settings.write_kubeconfig_mode,
      .directory_mode = 0755};
  file.content = TRY(kubeconfig_text(planner, file.path, wanted));
  if (const std::string& name = settings.write_kubeconfig_group; !name.empty()) {
    if (const auto group = find_group(planner.root, name)) {
      file.owner = Owner{::geteuid(), *group};
    } else {
      planner.plan.warnings.push_back({settings.origin("write-kubeconfig-group"),
                                       fmt::format("write-kubeconfig-group: there is no group \"{}\"", name),
                                       "create the group, then reload"});
    }
  }
  // The operator's path may itself lead to the usual one, and a link back would destroy the file.
  std::error_code ignored;
  if (file.path != usual && fs::weakly_canonical(planner.root / file.path, ignored) != planner.root.entry(usual)) {
    planner.want_link(usual, file.path);
  }
  const auto status = stat_path(planner.root / file.path);
  if (status && (status->st_mode & 07777) != file.mode) {
    planner.plan.files.push_back(std::move(file));
    return {};
  }
  return planner.want(std::move(file));
}

}  // namespace

Result<> plan_node_kubeconfigs(CredentialPlanner& planner, const std::string& url) {
  const fs::path agent = planner.config.layout().agent();
  return plan_kubeconfigs(planner, node_leaves({}, {}), agent, agent, url);
}

Result<> plan_server_kubeconfigs(CredentialPlanner& planner) {
  const NodeConfig& config = planner.config;
  const std::string loopback = config.loopback().text();
  TRY(plan_kubeconfigs(planner, server_leaves({}, {}), config.layout().tls(), config.layout().cred(),
                       api_url(loopback)));

  // The API server listens on every address, so loopback serves where its certificate lacks bind-address.
  std::string host = loopback;
  if (const auto& bound = config.settings.bind_address) {
    const fs::path path = config.layout().tls() / "serving-kube-apiserver.crt";
    if (TRY(Certificate::parse(TRY(planner.require(path)), path)).covers(bound->text())) host = bound->text();
  }
  TRY(plan_node_kubeconfigs(planner, api_url(host)));
  return plan_admin_kubeconfig(planner, host);
}

}  // namespace podstage
