#include "join/exchange.h"

#include "join/cluster_config.h"
#include "join/known_servers.h"
#include "join/supervisor_client.h"
#include "node/pki/catalog.h"
#include "node/pki/renewal.h"
#include "node/pki/worker.h"

namespace podstage {
namespace {

std::vector<Leaf> leaves_of(const NodeConfig& worker) {
  return node_leaves(worker.host.node_name, worker.certified_addresses());
}

// The installed ones. Without those, the files that RKE2 has left, if any.
WorkerCredentials present_credentials(const Root& root, const NodeConfig& worker) {
  const fs::path path = installed_credentials_path(worker.layout());
  if (auto installed = decode_worker_credentials(read_file(root / path, mib).value_or(""), path))
    return std::move(*installed);
  WorkerCredentials left;
  for (const Leaf& leaf : leaves_of(worker)) {
    for (const std::string& name :
         {certificate_name(leaf.signer.stem), certificate_name(leaf.stem), key_name(leaf.stem)}) {
      left.files[name] = read_guarded(root, worker.layout().agent() / name, mib).value_or(std::nullopt).value_or("");
    }
  }
  return left;
}

WorkerCredentials without_retired_keys(const Root& root, const NodeConfig& worker, WorkerCredentials credentials) {
  for (const Leaf& leaf : leaves_of(worker)) {
    if (std::string& key = credentials.files[key_name(leaf.stem)]; is_retired_key(root, worker.layout(), key))
      key.clear();
  }
  return credentials;
}

bool has_joined(const WorkerCredentials& credentials) {
  return std::ranges::count(credentials.settings, "egress-selector-mode", &KeyValues::value_type::first) > 0;
}

WallClock::time_point due_time(const WorkerCredentials& credentials, const Leaf& leaf, const std::string& node,
                               WallClock::time_point now) {
  const auto certificate = Certificate::parse(credentials.files.at(certificate_name(leaf.stem)), {});
  const auto authority = Certificate::parse(credentials.files.at(certificate_name(leaf.signer.stem)), {});
  const auto key = PrivateKey::parse(credentials.files.at(key_name(leaf.stem)), {});
  const bool fits = certificate && authority && key && certificate->belongs_to(*key) &&
                    reason_to_issue(*certificate, leaf.subject, *authority, node, now).empty();
  return fits ? renewal_time(*certificate, node) : now;
}

Result<JoinIdentity> identity_of(const Root& root, const NodeConfig& worker, const WorkerCredentials& present) {
  JoinIdentity identity{.server_authority = present.files.at("server-ca.crt")};
  if (const Token& token = worker.settings.token; token.is_set()) {
    auto parsed = parse_join_token(TRY(read_token(root, token)));
    if (!parsed) {
      return fail({token.file.empty() ? worker.settings.origin("token") : Origin{token.file},
                   "cannot join (token): " + parsed.error().problem, parsed.error().remedy});
    }
    identity.token = std::move(*parsed);
  }
  const auto certificate = Certificate::parse(present.files.at("client-kubelet.crt"), {});
  const auto key = PrivateKey::parse(present.files.at("client-kubelet.key"), {});
  if (certificate && key && certificate->belongs_to(*key) &&
      certificate->common_name() == "system:node:" + worker.host.node_name) {
    identity.certificate = present.files.at("client-kubelet.crt");
    identity.key = present.files.at("client-kubelet.key");
  }
  return identity;
}

// On disk before any server hears of it, or a crash would cost the node its name.
Result<std::string> node_password(const Root& root) {
  std::string text = TRY(read_guarded(root, node_password_path, 64 * kib)).value_or("");
  if (trim(text).empty()) {
    text = new_node_password();
    TRY(ensure_file(root, {.path = node_password_path, .content = text, .directory_mode = 0755}));
  }
  return std::string(trim(text));
}

// Replaces that certificate in `credentials`.
Result<> request_certificate(const SupervisorClient& client, const Leaf& leaf, const std::string& password,
                             WorkerCredentials& credentials) {
  std::string& key = credentials.files[key_name(leaf.stem)];
  if (!PrivateKey::parse(key, {})) key = TRY(PrivateKey::generate_p256());
  const std::string request = TRY(TRY(PrivateKey::parse(key, {})).signing_request());
  const std::string reply = TRY(client.sign(certificate_name(leaf.stem), request, password));
  credentials.files[certificate_name(leaf.stem)] = join(pem_blocks(reply, "CERTIFICATE"), "");
  // Before v1.32.1, RKE2 ignores the request and sends a key of its own.
  if (const std::string theirs = first_pem_block(reply, "PRIVATE KEY"); !theirs.empty()) key = theirs;
  return {};
}

Result<WorkerCredentials> fetch_credentials(const SupervisorClient& client, const Root& root, const NodeConfig& worker,
                                            const WorkerCredentials& present, Strings& issued) {
  const auto unusable = [&](const Error& error) {
    return client.failure("reply", error.problem, "check that the server runs RKE2 or podstage").value();
  };
  WorkerCredentials next{.node = worker.host.node_name, .files = without_retired_keys(root, worker, present).files};
  next.settings = TRY(decode_cluster_config(TRY(client.get("config"))).map_error(unusable));
  for (const char* name : {"client-ca.crt", "server-ca.crt"}) next.files[name] = TRY(client.get(name));
  const std::string password = TRY(node_password(root));
  const auto now = WallClock::now();
  issued.clear();
  for (const Leaf& leaf : leaves_of(worker)) {
    if (due_time(next, leaf, next.node, now) <= now) {
      TRY(request_certificate(client, leaf, password, next));
      issued.push_back(certificate_name(leaf.stem));
    } else if (!has_joined(present) && leaf.stem == "client-kubelet") {
      // This registers the node password, or shows now, and not in a year, that it is wrong.
      WorkerCredentials unused = next;
      TRY(request_certificate(client, leaf, password, unused));
    }
  }
  return decode_worker_credentials(encode(next), {}).map_error(unusable);
}

}  // namespace

Result<JoinChange> join_cluster(Http& http, const Root& root, const NodeConfig& worker, const Reporter& reporter,
                                const std::stop_token& stop) {
  const WorkerCredentials present = present_credentials(root, worker);
  const JoinIdentity identity = TRY(identity_of(root, worker, present));
  std::vector<HostPort> servers{{worker.settings.server->host, worker.settings.server->port}};
  for (const HostPort& known : read_known_servers(root, worker)) add_once(servers, {known.host, supervisor_port});

  std::optional<Error> first_error;
  for (const HostPort& server : servers) {
    Strings issued;
    const auto next =
        SupervisorClient::trust(http, server, worker, identity, stop).and_then([&](const SupervisorClient& client) {
          return fetch_credentials(client, root, worker, present, issued);
        });
    if (!next) {
      if (next.error().kind == ErrorKind::refused || stop.stop_requested()) return fail(next.error());
      if (!first_error) first_error = next.error();
      continue;
    }
    if (!TRY(ensure_file(root, {installed_credentials_path(worker.layout()), encode(*next)})))
      return JoinChange::nothing;
    reporter.info(event::joined,
                  !has_joined(present) ? fmt::format("joined the cluster through {}", server.text())
                  : issued.empty()
                      ? fmt::format("got new settings of the cluster from {}", server.text())
                      : fmt::format("got {} from {}", counted(issued.size(), "new certificate"), server.text()));
    return next->settings == present.settings ? JoinChange::certificates : JoinChange::settings;
  }
  return fail(*first_error);
}

WallClock::time_point next_join(const Root& root, const NodeConfig& worker, WallClock::time_point now) {
  const WorkerCredentials present = without_retired_keys(root, worker, present_credentials(root, worker));
  WallClock::time_point first = has_joined(present) ? WallClock::time_point::max() : now;
  for (const Leaf& leaf : leaves_of(worker))
    first = std::min(first, due_time(present, leaf, worker.host.node_name, now));
  return first;
}

}  // namespace podstage
