#include "base/json.h"
#include "cli/command.h"
#include "cli/load.h"
#include "join/exchange.h"
#include "log/log.h"
#include "node/pki/catalog.h"
#include "node/pki/credentials.h"
#include "node/pki/renewal.h"
#include "reconcile/preview/takeover.h"
#include "service/control.h"

namespace podstage {
namespace {

constexpr Option service_option{
    .name = "--service",
    .value_name = "NAME",
    .help = "Only the certificates of that service, such as api-server, etcd or kubelet; may be repeated",
    .repeats = true};

// RKE2's names, each with the files that it stands for. Port 9345 makes its own certificate each day.
const std::map<std::string, Strings> certificate_services{
    {"admin", {"client-admin"}},
    {"api-server", {"client-kube-apiserver", "serving-kube-apiserver"}},
    {"auth-proxy", {"client-auth-proxy"}},
    {"certificate-authority", {"client-ca", "server-ca", "request-header-ca", "peer-ca"}},
    {"cloud-controller", {"client-rke2-cloud-controller"}},
    {"controller-manager", {"client-controller", "kube-controller-manager"}},
    {"etcd", {"client", "server-client", "peer-server-client"}},
    {"kube-proxy", {"client-kube-proxy"}},
    {"kubelet", {"client-kubelet", "serving-kubelet"}},
    {"rke2-controller", {"client-rke2-controller"}},
    {"rke2-server", {}},
    {"scheduler", {"client-scheduler", "kube-scheduler"}},
    {"supervisor", {"client-supervisor"}}};

std::string service_of(const fs::path& certificate) {
  return std::ranges::find_if(certificate_services,
                              [&](const auto& service) { return has_item(service.second, certificate.stem()); })
      ->first;
}

// Empty for all.
Result<Strings> chosen_services(const Invocation& invocation) {
  const Strings chosen = invocation.has(service_option) ? split(invocation.value(service_option), ',') : Strings{};
  Strings known;
  for (const auto& [name, files] : certificate_services) known.push_back(name);
  for (const std::string& name : chosen) {
    if (!has_item(known, name))
      return fail_at({"--service"}, fmt::format("there is no service {:?}", name), "use one of " + join(known, ", "));
  }
  return chosen;
}

Result<ExitStatus> check_certificates(const Invocation& invocation) {
  const Strings chosen = TRY(chosen_services(invocation));
  const Inputs inputs = TRY(load_inputs_unchecked(invocation));
  TRY(inputs.store.require_readable());
  const auto now = WallClock::now();
  Json list = Json::array();
  std::vector<Strings> table{{"CERTIFICATE", "SERVICE", "SUBJECT", "EXPIRES", "DAYS LEFT", "STATE"}};
  bool all_are_valid = true;
  for (const CertificateSummary& each : TRY(list_certificates(inputs.root, inputs.config.layout()))) {
    const std::string service = service_of(each.path);
    if (!chosen.empty() && !has_item(chosen, service)) continue;
    const auto left = std::chrono::floor<std::chrono::days>(each.not_after - now);
    const char* state = now < each.not_before   ? "not valid yet"
                        : now > each.not_after  ? "expired"
                        : left < expiry_warning ? "expires soon"
                                                : "ok";
    all_are_valid &= each.not_before <= now && now <= each.not_after;
    list.push_back({{"file", each.path},
                    {"service", service},
                    {"subject", each.common_name},
                    {"expires", format_time(each.not_after)},
                    {"days_left", left.count()},
                    {"state", state}});
    table.push_back({each.path.lexically_relative(inputs.config.layout().data_dir), service, each.common_name,
                     format_time(each.not_after), fmt::to_string(left.count()), state});
  }
  if (list.empty() && chosen.empty())
    return fail("this node has no certificates yet", "start podstage-server or podstage-agent");
  fmt::print("{}", TRY(wants_json(invocation)) ? pretty_json(list) : format_table(table));
  return all_are_valid ? ExitStatus::fine : ExitStatus::failed;
}

// By name, as a damaged certificate is to be replaced too.
Result<Strings> keys_to_rotate(const Root& root, const NodeConfig& config, const Strings& chosen) {
  std::vector<fs::path> files;
  for (const Leaf& leaf : node_leaves({}, {})) files.push_back(config.layout().agent() / key_name(leaf.stem));
  for (const Leaf& leaf : server_leaves({}, {})) files.push_back(config.layout().tls() / key_name(leaf.stem));
  Strings keys;
  for (const fs::path& file : files) {
    if (!chosen.empty() && !has_item(chosen, service_of(file))) continue;
    if (const auto key = TRY(read_guarded(root, file, mib))) keys.push_back(*key);
  }
  return keys;
}

Result<ExitStatus> rotate_certificates(const Invocation& invocation) {
  const Strings chosen = TRY(chosen_services(invocation));
  const Inputs inputs = TRY(load_inputs_unchecked(invocation));
  TRY(inputs.store.require_readable());
  if (has_item(chosen, "certificate-authority"))
    return fail("podstage never replaces a CA", "hand the node to RKE2, and use `rke2 certificate rotate-ca`");
  if (!inputs.stored.current)
    return fail("podstage does not run this node", "under RKE2, use `rke2 certificate rotate`");
  const NodeConfig config = config_with_secrets(request_of(invocation), inputs.stored.current->spec);
  if (!config.is_server() && !config.can_join()) {
    return fail("this worker has joined with a credentials file, so it cannot ask for certificates",
                "run `podstage credentials issue` on a server, and `podstage credentials install` here");
  }
  const Strings keys = TRY(keys_to_rotate(inputs.root, config, chosen));
  TRY(retire_keys(inputs.root, config.layout(), keys));
  OneShotHttp http;
  if (!config.is_server()) TRY(join_cluster(http, inputs.root, config, logger(), invocation.stop));
  const auto answer = TRY(
      ask_service(inputs.root, {.kind = ControlRequest::Kind::renew, .ignores_quorum = invocation.has(quorum_option)},
                  invocation.stop));
  if (answer) {
    fmt::print("Replaced {} with new keys. The old ones stay valid until they expire.\n",
               counted(keys.size(), "certificate"));
  } else {
    fmt::print("The service is not running. Its next start replaces {}.\n", counted(keys.size(), "certificate"));
  }
  return ExitStatus::fine;
}

}  // namespace

Commands certificate_commands() {
  return {{.name = "certificate check",
           .summary = "Show when each certificate expires; exit with 1 if one is not valid now",
           .example = "--service etcd",
           .options = {service_option, json_option, output_option},
           .run = check_certificates},
          {.name = "certificate rotate",
           .summary = "Replace this node's certificates and their keys, but no CA, and restart what uses them",
           .example = "--service api-server --service kubelet",
           .options = {service_option, quorum_option},
           .run = rotate_certificates}};
}

}  // namespace podstage
