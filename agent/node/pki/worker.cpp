#include "node/pki/worker.h"

#include "base/json.h"
#include "node/pki/planner.h"

namespace podstage {
namespace {

constexpr std::string_view credentials_kind = "podstage-worker-credentials";
constexpr int credentials_format = 1;

std::string how_to_get_credentials(const NodeConfig& worker) {
  if (worker.can_join()) return "podstage asks a server by itself; `podstage status` says if that fails";
  return fmt::format(
      "set `server` and `token`; or on a server, run `podstage credentials issue {} --node-ip {} --out FILE`; here, "
      "`podstage credentials install "
      "FILE`",
      worker.host.node_name, comma_joined(worker.host.addresses));
}

Result<Certificate> certificate_in(const WorkerCredentials& credentials, std::string_view stem) {
  const std::string name = certificate_name(stem);
  return Certificate::parse(credentials.files.at(name), name);
}

Result<> check_pairs(const WorkerCredentials& credentials) {
  for (const Leaf& leaf : node_leaves(credentials.node, {})) {
    const Certificate certificate = TRY(certificate_in(credentials, leaf.stem));
    const std::string key = key_name(leaf.stem);
    if (!certificate.belongs_to(TRY(PrivateKey::parse(credentials.files.at(key), key)))) {
      return fail_at({key}, "the key does not match its certificate");
    }
    if (!certificate.is_signed_by(TRY(certificate_in(credentials, leaf.signer.stem))) ||
        certificate.common_name() != leaf.subject.common_name) {
      return fail_at({certificate_name(leaf.stem)}, "the certificate is not from this cluster for this node");
    }
  }
  return {};
}

Result<WorkerCredentials> credentials_from(const Json& json) {
  if (!json.is_object() || json.value("kind", "") != credentials_kind) return fail("not a worker's credentials");
  if (json.at("format") != credentials_format) return fail("a newer podstage has made this file");
  WorkerCredentials credentials;
  json.at("node").get_to(credentials.node);
  json.at("settings").get_to(credentials.settings);
  json.at("api-certificate").get_to(credentials.api_certificate);
  // Only known names are taken, so the file cannot write elsewhere.
  const auto take = [&](const std::string& name) { json.at("files").at(name).get_to(credentials.files[name]); };
  for (const Leaf& leaf : node_leaves({}, {})) {
    take(certificate_name(leaf.signer.stem));
    take(certificate_name(leaf.stem));
    take(key_name(leaf.stem));
  }
  return credentials;
}

template <class T>
Result<T> blame_credentials(const std::string& name, Result<T> result) {
  if (result) return result;
  const Error& error = result.error();
  const bool inside = error.origin && error.origin->file != name;
  return fail_at({name}, inside ? fmt::format("{}: {}", error.origin->file, error.problem) : error.problem,
                 "install a whole and unchanged file from `podstage credentials issue`");
}

Result<> plan_worker_files(CredentialPlanner& planner, const WorkerCredentials& credentials) {
  const NodeConfig& config = planner.config;
  for (const auto& [name, content] : credentials.files) TRY(planner.want({config.layout().agent() / name, content}));
  if (config.settings.server) TRY(plan_node_kubeconfigs(planner, api_url(config)));
  // All four end together.
  const Certificate certificate = TRY(certificate_in(credentials, "client-kubelet"));
  planner.watch_expiry(config.layout().agent() / "client-kubelet.crt", certificate, how_to_get_credentials(config));
  const Certificate serving = TRY(certificate_in(credentials, "serving-kubelet"));
  if (const std::string address = config.node_ips().front().text();
      config.host.has_address && !config.has_relays() && !serving.lists(address)) {
    planner.plan.warnings.push_back(
        {Origin{config.layout().agent() / "serving-kubelet.crt"},
         fmt::format("the certificate lacks this node's address {}, so `kubectl logs` and `exec` will fail", address),
         how_to_get_credentials(config)});
  }
  return {};
}

// Why this worker cannot use them, if it cannot.
Result<> check_usable(const CredentialPlanner& planner, const WorkerCredentials& credentials) {
  const std::string& node = planner.config.host.node_name;
  if (credentials.node != node) {
    return fail(fmt::format("the credentials are for the node \"{}\", but this is \"{}\"", credentials.node, node),
                fmt::format("set `node-name: {}`; or {}", credentials.node, how_to_get_credentials(planner.config)));
  }
  if (credentials.end <= planner.now) {
    return fail(fmt::format("the credentials expired at {}", format_time(credentials.end)),
                how_to_get_credentials(planner.config));
  }
  return {};
}

Result<> check_worker_name(const std::string& name, const NodeConfig& server) {
  if (!is_valid_node_name(name)) {
    return fail(fmt::format("Kubernetes will refuse the node name {:?}", name),
                "give the worker's node-name: up to 253 letters, digits, dashes and dots");
  }
  if (name == server.host.node_name) {
    return fail(fmt::format("{:?} is this server's own name", name), "give the worker's node-name");
  }
  return {};
}

}  // namespace

Result<WorkerCredentials> issue_worker_credentials(const Root& root, const NodeConfig& server,
                                                   const WorkerRequest& request, WallClock::time_point now) {
  const CredentialPlanner reader{root, server, now};
  if (!TRY(reader.read(server.layout().tls() / certificate_name(client_ca.stem)))) {
    return fail_at({server.layout().tls()}, "there is no cluster CA here",
                   "run this on a server that has started at least once");
  }
  TRY(check_worker_name(request.node, server));
  WorkerCredentials credentials{.node = request.node, .settings = server.cluster_settings()};
  credentials.api_certificate =
      first_pem_block(TRY(reader.require(server.layout().tls() / "serving-kube-apiserver.crt")), "CERTIFICATE");
  for (const Leaf& leaf : node_leaves(request.node, request.addresses)) {
    const Authority authority = TRY(read_authority(reader, leaf.signer));
    const std::string key = TRY(PrivateKey::generate_p256());
    const std::string certificate = TRY(sign(leaf.subject, TRY(PrivateKey::parse(key, {})), authority, now));
    credentials.files[certificate_name(leaf.signer.stem)] = authority.chain;
    credentials.files[certificate_name(leaf.stem)] = certificate;
    credentials.files[key_name(leaf.stem)] = key;
  }
  credentials.end = TRY(certificate_in(credentials, "client-kubelet")).not_after();
  return credentials;
}

Result<> check_server_host(const WorkerCredentials& credentials, const std::string& host) {
  if (TRY(Certificate::parse(credentials.api_certificate, "the API server's certificate")).covers(host)) return {};
  return fail(fmt::format("the API server's certificate lacks \"{}\", the host in `server`", host),
              fmt::format("add {} to `tls-san` on each server, and reload or restart it", host));
}

std::string encode(const WorkerCredentials& credentials) {
  return pretty_json({{"kind", credentials_kind},
                      {"format", credentials_format},
                      {"node", credentials.node},
                      {"settings", credentials.settings},
                      {"api-certificate", credentials.api_certificate},
                      {"files", credentials.files}});
}

Result<WorkerCredentials> decode_worker_credentials(std::string_view text, const std::string& name) {
  WorkerCredentials credentials = TRY(blame_credentials(name, decode_json(text, name, credentials_from)));
  TRY(blame_credentials(name, check_pairs(credentials)));
  credentials.end = TRY(certificate_in(credentials, "client-kubelet")).not_after();
  return credentials;
}

fs::path installed_credentials_path(const Layout& layout) { return layout.state() / "credentials.json"; }

Result<ClusterSettings> read_cluster_settings(const Root& root, const Layout& layout) {
  const fs::path path = installed_credentials_path(layout);
  // A user who may not read them still gets `config check` and `render`.
  if (::access((root / path).c_str(), R_OK) != 0) return ClusterSettings{};
  const std::string text = TRY(read_file(root / path, mib));
  return TRY(blame_credentials(path, decode_json(text, path, credentials_from))).settings;
}

Result<CredentialPlan> plan_installation(const Root& root, const NodeConfig& worker,
                                         const WorkerCredentials& credentials, WallClock::time_point now) {
  CredentialPlanner planner{root, worker, now};
  TRY(check_usable(planner, credentials));
  TRY(plan_worker_files(planner, credentials));
  // Last, as it wakes the service. Until then, a pass puts back the files of the credentials before.
  TRY(planner.want({installed_credentials_path(worker.layout()), encode(credentials)}));
  return std::move(planner.plan);
}

Result<> plan_worker(CredentialPlanner& planner) {
  const NodeConfig& config = planner.config;
  const fs::path path = installed_credentials_path(config.layout());
  const auto text = TRY(planner.read(path));
  if (!text) {
    planner.plan.waiting = {std::nullopt, "this worker has no credentials yet", how_to_get_credentials(config)};
    return {};
  }
  const WorkerCredentials credentials = TRY(decode_worker_credentials(*text, path));
  if (auto usable = check_usable(planner, credentials); !usable) {
    planner.plan.waiting = std::move(usable.error());
    return {};
  }
  if (!config.settings.server) {
    return fail("a worker needs the key `server`", "add `server: https://<a server's name or address>:9345`");
  }
  return plan_worker_files(planner, credentials);
}

}  // namespace podstage
