#include "node/pods/pod_arguments.h"

#include "config/release/differences.h"
#include "node/pods/side_files.h"

namespace podstage {
namespace {

struct ArgumentLists {
  Arguments prefix;
  Arguments defaults;
  Arguments user;
};

void extend(Arguments& arguments, const Arguments& more) {
  arguments.insert(arguments.end(), more.begin(), more.end());
}

// Whether the user replaces that argument with a value.
bool user_gives(const Arguments& user, std::string_view name) {
  return std::ranges::any_of(user, [&](const Argument& each) {
    return each.name == name && each.merge == Argument::Merge::replace && !each.value.empty();
  });
}

Arguments cloud_provider_arguments(const NodeConfig& config) {
  if (config.cloud_provider().empty()) return {};
  return {{"cloud-provider", config.cloud_provider(), "cloud-provider-name"},
          {"cloud-config", config.settings.cloud_provider_config, "cloud-provider-config"}};
}

void add_apiserver_prefix(const NodeConfig& config, ArgumentLists& lists) {
  const Settings& settings = config.settings;
  lists.prefix.push_back(
      {"admission-control-config-file", admission_file(settings), "pod-security-admission-config-file"});
  if (!settings.audit_policy_file.empty()) {
    const std::string key = settings.origin("audit-policy-file") ? "audit-policy-file" : "profile";
    extend(lists.prefix, {{"audit-policy-file", settings.audit_policy_file, key},
                          {"audit-log-maxage", "30", key},
                          {"audit-log-maxbackup", "10", key},
                          {"audit-log-maxsize", "100", key}});
    if (const Argument* log = find_argument(lists.user, "audit-log-path"); log == nullptr || log->value.empty()) {
      lists.prefix.push_back({"audit-log-path", config.layout().server() / "logs/audit.log", key});
    }
  }
  if (settings.profile == Profile::cis && since::short_lived_cis_tokens.covers(config.release.version)) {
    lists.prefix.push_back({"service-account-extend-token-expiration", "false", "profile"});
  }
  if (!since::apiserver_without_cloud_provider.covers(config.release.version)) {
    extend(lists.prefix, cloud_provider_arguments(config));
  }
}

void add_datastore(const NodeConfig& config, ArgumentLists& lists) {
  const Settings& settings = config.settings;
  const fs::path tls = config.layout().tls() / "etcd";
  if (settings.datastore == Datastore::external_etcd) {
    const Arguments external{{"etcd-servers", settings.datastore_endpoint, "datastore-endpoint"},
                             {"etcd-cafile", settings.datastore_ca_file, "datastore-cafile"},
                             {"etcd-certfile", settings.datastore_cert_file, "datastore-certfile"},
                             {"etcd-keyfile", settings.datastore_key_file, "datastore-keyfile"}};
    std::ranges::copy_if(external, std::back_inserter(lists.defaults), [](auto& each) { return !each.value.empty(); });
    return;
  }
  lists.defaults.push_back({"etcd-cafile", tls / "server-ca.crt"});
  if (settings.datastore == Datastore::kine) {
    std::erase_if(lists.user, [](const Argument& each) { return each.name == "etcd-servers"; });
    lists.prefix.push_back({"etcd-servers", fmt::format("unixs://{}", config.layout().server() / "kine.sock"),
                            settings.datastore_endpoint.empty() ? "disable-etcd" : "datastore-endpoint"});
    return;
  }
  extend(lists.defaults, {{"etcd-certfile", tls / "client.crt"},
                          {"etcd-keyfile", tls / "client.key"},
                          {"etcd-servers", fmt::format("https://{}:2379", config.loopback().host())}});
}

// A detected address is never advertised.
Arguments advertise_address(const Settings& settings) {
  const std::string name = "advertise-address";
  if (settings.advertise_address) return {{name, settings.advertise_address->text(), name}};
  if (!settings.node_external_ips.empty()) return {{name, settings.node_external_ips[0].text(), "node-external-ip"}};
  if (!settings.node_ips.empty()) return {{name, settings.node_ips[0].text(), "node-ip"}};
  return {};
}

void add_apiserver(const NodeConfig& config, ArgumentLists& lists) {
  const Settings& settings = config.settings;
  const fs::path tls = config.layout().tls();
  const std::string issuer = "https://kubernetes.default.svc." + settings.cluster_domain;
  lists.defaults = {
      {"allow-privileged", "true"},
      {"api-audiences", issuer + ",rke2", "cluster-domain"},
      {"bind-address", "0.0.0.0"},
      {"cert-dir", tls / "temporary-certs"},
      {"client-ca-file", tls / "client-ca.crt"},
      {"enable-bootstrap-token-auth", "true"},
      {"encryption-provider-config", encryption_file(config.layout())},
      {"encryption-provider-config-automatic-reload", "true"},
      {"kubelet-certificate-authority", tls / "server-ca.crt"},
      {"kubelet-client-certificate", tls / "client-kube-apiserver.crt"},
      {"kubelet-client-key", tls / "client-kube-apiserver.key"},
      {"kubelet-preferred-address-types", "InternalIP,ExternalIP,Hostname"},
      {"profiling", "false"},
      {"proxy-client-cert-file", tls / "client-auth-proxy.crt"},
      {"proxy-client-key-file", tls / "client-auth-proxy.key"},
      {"requestheader-allowed-names", "system:auth-proxy"},
      {"requestheader-client-ca-file", tls / "request-header-ca.crt"},
      {"requestheader-extra-headers-prefix", "X-Remote-Extra-"},
      {"requestheader-group-headers", "X-Remote-Group"},
      {"requestheader-username-headers", "X-Remote-User"},
      {"secure-port", "6443"},
      {"service-account-issuer", issuer, "cluster-domain"},
      {"service-account-key-file", tls / "service.key"},
      {"service-account-signing-key-file", tls / "service.current.key"},
      {"service-cluster-ip-range", comma_joined(config.service_cidrs()), "service-cidr"},
      {"service-node-port-range", settings.service_node_port_range, "service-node-port-range"},
      {"storage-backend", "etcd3"},
      {"tls-cert-file", tls / "serving-kube-apiserver.crt"},
      {"tls-private-key-file", tls / "serving-kube-apiserver.key"},
  };
  add_apiserver_prefix(config, lists);
  add_datastore(config, lists);
  extend(lists.defaults, advertise_address(settings));
  if (settings.egress_mode != EgressMode::disabled) {
    extend(lists.defaults, {{"egress-selector-config-file", egress_file(config.layout()), "egress-selector-mode"},
                            {"enable-aggregator-routing", "true", "egress-selector-mode"}});
  }
  const auto is_replaced_by = [&](std::string_view name) {
    return since::structured_auth_config.covers(config.release.version) && user_gives(lists.user, name);
  };
  if (!is_replaced_by("authorization-config")) lists.defaults.push_back({"authorization-mode", "Node,RBAC"});
  if (!is_replaced_by("authentication-config")) lists.defaults.push_back({"anonymous-auth", "false"});

  // RKE2 puts these two in the user's list, where the user's items do not replace them.
  lists.user.insert(lists.user.begin(), {"enable-admission-plugins", "NodeRestriction"});
  if (!user_gives(lists.user, "tls-cipher-suites")) {
    lists.user.push_back({"tls-cipher-suites",
                          "TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384,TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384,"
                          "TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256,TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256,"
                          "TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305,TLS_ECDHE_RSA_WITH_CHACHA20_POLY1305"});
  }
  std::erase_if(lists.user, [](auto& each) { return each.name == "advertise-port" || each.name == "basic-auth-file"; });
}

// What the scheduler and the two controller managers share.
Arguments controller_defaults(const NodeConfig& config, const char* kubeconfig_name) {
  const fs::path kubeconfig = config.layout().cred() / kubeconfig_name;
  Arguments defaults{{"authentication-kubeconfig", kubeconfig},
                     {"authorization-kubeconfig", kubeconfig},
                     {"bind-address", config.loopback().text()},
                     {"kubeconfig", kubeconfig},
                     {"profiling", "false"}};
  if (config.settings.datastore == Datastore::kine && config.settings.datastore_endpoint.empty()) {
    defaults.push_back({"leader-elect", "false", "disable-etcd"});  // SQLite serves one server only.
  }
  return defaults;
}

Arguments serving_certificate(const NodeConfig& config, Component component) {
  if (!since::controller_serving_certificates.covers(config.release.version)) return {};
  const std::string stem = config.layout().tls() / name_of(component) / name_of(component);
  return {{"tls-cert-file", stem + ".crt"}, {"tls-private-key-file", stem + ".key"}};
}

void add_controller_manager(const NodeConfig& config, ArgumentLists& lists) {
  lists.prefix = {{"flex-volume-plugin-dir", "/var/lib/kubelet/volumeplugins"},
                  {"terminated-pod-gc-threshold", "1000"}};
  lists.prefix.insert(
      since::ports_and_own_probes.covers(config.release.version) ? lists.prefix.begin() : lists.prefix.end(),
      {"permit-port-sharing", "true"});
  extend(lists.prefix, cloud_provider_arguments(config));

  const fs::path tls = config.layout().tls();
  lists.defaults = controller_defaults(config, "controller.kubeconfig");
  extend(lists.defaults, {{"allocate-node-cidrs", "true"},
                          {"cluster-cidr", comma_joined(config.cluster_cidrs()), "cluster-cidr"},
                          {"root-ca-file", tls / "server-ca.crt"},
                          {"secure-port", "10257"},
                          {"service-account-private-key-file", tls / "service.current.key"},
                          {"service-cluster-ip-range", comma_joined(config.service_cidrs()), "service-cidr"},
                          {"use-service-account-credentials", "true"}});
  for (const auto& [signer, authority] : {std::pair{"kube-apiserver-client", "client-ca"},
                                          {"kubelet-client", "client-ca"},
                                          {"kubelet-serving", "server-ca"},
                                          {"legacy-unknown", "server-ca"}}) {
    const std::string stem = tls / authority;
    extend(lists.defaults, {{fmt::format("cluster-signing-{}-cert-file", signer), stem + ".nochain.crt"},
                            {fmt::format("cluster-signing-{}-key-file", signer), stem + ".key"}});
  }
  extend(lists.defaults, serving_certificate(config, Component::kube_controller_manager));
  std::string controllers = "*,tokencleaner";
  if (config.builtin_cloud_controller()) {
    controllers += ",-service,-route,-cloud-node-lifecycle";
    lists.defaults.push_back({"configure-cloud-routes", "false", "disable-cloud-controller"});
  }
  lists.defaults.push_back({"controllers", controllers, "disable-cloud-controller"});
}

void add_scheduler(const NodeConfig& config, ArgumentLists& lists) {
  lists.prefix = {{"permit-port-sharing", "true"}};
  lists.defaults = controller_defaults(config, "scheduler.kubeconfig");
  lists.defaults.push_back({"secure-port", "10259"});
  extend(lists.defaults, serving_certificate(config, Component::kube_scheduler));
}

void add_cloud_controller(const NodeConfig& config, ArgumentLists& lists) {
  lists.defaults = controller_defaults(config, "cloud-controller.kubeconfig");
  std::string controllers = config.settings.servicelb ? "*,-route" : "*,-route,-service";
  if (!config.builtin_cloud_controller()) {
    controllers += ",-cloud-node,-cloud-node-lifecycle";
    lists.defaults.push_back({"secure-port", "0", "disable-cloud-controller"});
  }
  extend(lists.defaults, {{"allocate-node-cidrs", "true"},
                          {"cloud-config", cloud_config_file(config.layout())},
                          {"cloud-provider", "rke2"},
                          {"cluster-cidr", comma_joined(config.cluster_cidrs()), "cluster-cidr"},
                          {"configure-cloud-routes", "false"},
                          {"controllers", controllers, "enable-servicelb"},
                          {"leader-elect-resource-name", "rke2-cloud-controller-manager"},
                          {"node-status-update-frequency", "1m0s"}});
}

void add_proxy(const NodeConfig& config, ArgumentLists& lists) {
  lists.defaults = {
      {"cluster-cidr", comma_joined(config.cluster_cidrs()), "cluster-cidr"},
      {"conntrack-max-per-core", "0"},
      {"conntrack-tcp-timeout-close-wait", "0s"},
      {"conntrack-tcp-timeout-established", "0s"},
      {"healthz-bind-address", IpAddress::loopback(config.node_ips().front().ipv6).text()},
      {"hostname-override", config.host.node_name, "node-name"},
      {"kubeconfig", config.layout().agent() / "kubeproxy.kubeconfig"},
      {"proxy-mode", "iptables"},
  };
  if (!config.settings.log_file.empty()) lists.defaults.push_back({"log_file", config.settings.log_file, "log"});
  if (config.settings.also_log_to_stderr) lists.defaults.push_back({"alsologtostderr", "true", "alsologtostderr"});
}

}  // namespace

Arguments pod_arguments(const NodeConfig& config, Component component) {
  const Settings& settings = config.settings;
  ArgumentLists lists{.user = settings.of(component).arguments};
  switch (component) {
    case Component::etcd: return {{"config-file", etcd_config_file(config.layout()), "data-dir"}};
    case Component::kube_apiserver: add_apiserver(config, lists); break;
    case Component::kube_controller_manager: add_controller_manager(config, lists); break;
    case Component::kube_scheduler: add_scheduler(config, lists); break;
    case Component::cloud_controller_manager: add_cloud_controller(config, lists); break;
    case Component::kube_proxy: add_proxy(config, lists); break;
  }
  if (settings.verbosity != 0) lists.defaults.push_back({"v", std::to_string(settings.verbosity), "v"});
  if (!settings.vmodule.empty()) lists.defaults.push_back({"vmodule", settings.vmodule, "vmodule"});
  for (Argument& argument : lists.defaults) {
    if (argument.key.empty() && argument.value.starts_with(config.layout().data_dir.native())) {
      argument.key = "data-dir";
    }
  }
  extend(lists.prefix, merge_arguments(lists.defaults, lists.user));
  return std::move(lists.prefix);
}

}  // namespace podstage
