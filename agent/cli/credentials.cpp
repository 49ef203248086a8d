#include "base/json.h"
#include "base/net/http.h"
#include "cli/load.h"
#include "log/log.h"
#include "node/pki/worker.h"
#include "node/preflight/rke2.h"

namespace podstage {
namespace {

constexpr Option worker_name_argument{
    .name = "NODE", .value_name = "NODE", .help = "The worker's node name", .required = true};
constexpr Option worker_ip_option{.name = "--node-ip",
                                  .value_name = "IP",
                                  .help = "The worker's addresses; may be repeated",
                                  .required = true,
                                  .repeats = true};
constexpr Option worker_external_ip_option{.name = "--node-external-ip",
                                           .value_name = "IP",
                                           .help = "The worker's external addresses; may be repeated",
                                           .repeats = true};
constexpr Option worker_server_option{.name = "--server",
                                      .value_name = "URL",
                                      .help = "The worker's `server`, to check the API server's certificate for"};
constexpr Option credentials_out_option{
    .name = "--out", .value_name = "FILE", .help = "Where to write them; - is standard output", .required = true};
constexpr Option credentials_file_argument{
    .name = "FILE", .value_name = "FILE", .help = "From `credentials issue`; - is standard input", .required = true};

// Only the settings must be sound: a release that cannot be told, or damaged credentials, stand in nobody's way here.
Result<Inputs> load_role(const Invocation& invocation, Role role) {
  InputSources request = request_of(invocation);
  request.role = role;
  request.may_use_network = role == Role::agent;  // Its name may be the cloud's.
  Inputs inputs = TRY(gather_inputs(request));
  TRY(require_no_errors(interpret(inputs.merged).diagnostics));
  return inputs;
}

Result<WorkerRequest> worker_request(const Invocation& invocation) {
  WorkerRequest request{.node = to_lower(trim(invocation.value(worker_name_argument)))};
  for (const Option& option : {worker_ip_option, worker_external_ip_option}) {
    if (!invocation.has(option)) continue;
    for (const std::string& text : split(invocation.value(option), ',')) {
      const auto address = parse_address(trim(text));
      if (!address) {
        return fail_at({std::string(option.name)}, fmt::format("{:?} is not an IP address", text),
                       "give the worker's address, without a prefix length or a port");
      }
      request.addresses.push_back(address->text());
    }
  }
  return request;
}

// The host that the worker will dial, as far as this server can tell. Empty if that is the server's own address.
Result<std::string> likely_server_host(const Invocation& invocation, const Settings& settings) {
  if (invocation.has(worker_server_option)) {
    const std::string& text = invocation.value(worker_server_option);
    const auto url = parse_url(text);
    if (!url) return fail_at({"--server"}, fmt::format("{:?} is not a URL", text), "write https://HOST:9345");
    return url->host.starts_with('[') ? url->host.substr(1, url->host.size() - 2) : url->host;
  }
  if (settings.server) return settings.server->host;
  return settings.advertise_address ? settings.advertise_address->text() : "";
}

void warn_of_unknown_host(const WorkerCredentials& credentials, const std::string& host) {
  if (const auto known = check_server_host(credentials, host); !known) logger().warning(event::none, known.error());
}

Result<> deliver_credentials(const fs::path& path, std::string_view text) {
  if (path == "-") return write_all(STDOUT_FILENO, text, "standard output");
  // The new file takes the place of whatever has that name, which must not be /dev/stdout, say.
  std::error_code missing;
  if (const auto found = fs::symlink_status(path, missing); fs::exists(found) && !fs::is_regular_file(found)) {
    return fail_at({path}, "not a regular file", "name a file, or - for standard output");
  }
  return write_file(fs::absolute(path), text);
}

Result<ExitStatus> issue_credentials(const Invocation& invocation) {
  const WorkerRequest request = TRY(worker_request(invocation));
  const NodeConfig config = TRY(load_role(invocation, Role::server)).config;
  const std::string host = TRY(likely_server_host(invocation, config.settings));
  const std::string& out = invocation.value(credentials_out_option);
  if (out.empty()) return fail("--out needs a file");

  const auto credentials = TRY(issue_worker_credentials(invocation.root, config, request, WallClock::now()));
  if (!host.empty()) warn_of_unknown_host(credentials, host);
  TRY(deliver_credentials(out, encode(credentials)));
  if (out != "-") {
    fmt::print("wrote {} for {}, valid until {}; run `podstage credentials install` with it there\n", out, request.node,
               format_time(credentials.end));
  }
  return ExitStatus::fine;
}

Result<WorkerCredentials> receive_credentials(const std::string& path) {
  const bool piped = path == "-";
  return decode_worker_credentials(TRY(read_file(piped ? "/dev/stdin" : path, mib)), piped ? "standard input" : path);
}

// Takes no lock: a running worker has it, and watches for the file that is written last.
Result<ExitStatus> install_credentials(const Invocation& invocation) {
  const Root& root = invocation.root;
  const WorkerCredentials credentials = TRY(receive_credentials(invocation.value(credentials_file_argument)));
  const Inputs inputs = TRY(load_role(invocation, Role::agent));
  const NodeConfig& config = inputs.config;
  if (path_exists(root / (config.layout().tls() / "client-ca.key"))) {
    return fail_at({config.layout().tls()}, "this node is a server, which issues its own certificates",
                   fmt::format("run this on {}", credentials.node));
  }

  CredentialPlan plan = TRY(plan_installation(root, config, credentials, WallClock::now()));
  const bool is_rke2s = !inputs.stored.owned && has_node_state(root, config.layout());
  if (is_rke2s) {
    const fs::path kept = installed_credentials_path(config.layout());
    std::erase_if(plan.files, [&](const ManagedFile& file) { return file.path != kept; });
    plan.links.clear();
  }
  TRY(write_credentials(root, config.layout(), plan));
  for (const Error& warning : plan.warnings) logger().warning(event::none, warning);
  if (config.settings.server) warn_of_unknown_host(credentials, config.settings.server->host);
  const std::string end = format_time(credentials.end);
  if (invocation.has(json_option)) {
    fmt::print("{}", pretty_json({{"changed", !plan.empty()}, {"node", credentials.node}, {"valid_until", end}}));
  } else if (plan.empty()) {
    fmt::print("nothing has changed: these credentials of {} are installed already, and valid until {}\n",
               credentials.node, end);
  } else {
    fmt::print("installed the credentials of {}, valid until {}; podstage-agent starts to use them {}\n",
               credentials.node, end, is_rke2s ? "when it takes over from RKE2" : "by itself");
  }
  return ExitStatus::fine;
}

}  // namespace

Commands credentials_commands() {
  return {{.name = "credentials issue",
           .summary = "On a server: make one file with a worker's certificates and the cluster's settings",
           .example = "worker-1 --node-ip 10.0.0.2 --out worker-1.credentials",
           .options = {worker_name_argument, worker_ip_option, worker_external_ip_option, worker_server_option,
                       credentials_out_option},
           .run = issue_credentials},
          {.name = "credentials install",
           .summary = "On a worker: install or renew its credentials, also while it runs",
           .example = "worker-1.credentials",
           .options = {credentials_file_argument, json_option},
           .run = install_credentials}};
}

}  // namespace podstage
