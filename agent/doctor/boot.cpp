// "The VM came up and nothing happened."
#include <algorithm>

#include "base/json.h"
#include "base/secrets.h"
#include "base/yaml.h"
#include "doctor/checks.h"
#include "node/units.h"
#include "registry/registries.h"

namespace podstage {
namespace {

const fs::path cloud_init_run = "/run/cloud-init";
const fs::path cloud_init_data = "/var/lib/cloud/data";
const fs::path user_data_path = "/var/lib/cloud/instance/user-data.txt";

// In result.json at the end of a boot, and in status.json for each stage before that.
Result<Strings> cloud_init_errors(const Root& root) {
  Strings errors;
  const auto collect = [&](const Json& stage) {
    if (!stage.is_object()) return;
    for (const Json& error : stage.value("errors", Json::array())) {
      std::string text = error.is_string() ? error.get<std::string>() : error.dump();
      if (!has_item(errors, text)) errors.push_back(std::move(text));
    }
  };
  for (const char* name : {"result.json", "status.json"}) {
    const fs::path file = (path_exists(root / (cloud_init_run / name)) ? cloud_init_run : cloud_init_data) / name;
    const Json json = parse_json(TRY(read_if_present(root / file)).value_or(""), file).value_or(Json{});
    if (!json.contains("v1")) continue;
    collect(json["v1"]);
    for (const Json& stage : json["v1"]) collect(stage);
  }
  return mask_secrets(errors);
}

// Why cloud-init wrote no configuration; nothing on a machine without it. Never quotes the user data.
Result<std::optional<Error>> cloud_init_excuse(const Root& root) {
  const auto excuse = [](std::string problem, std::string remedy) {
    return std::optional{Error{.problem = std::move(problem), .remedy = std::move(remedy)}};
  };
  const auto has = [&](const fs::path& path) { return path_exists(root / path); };
  if (!has(cloud_init_run) && !has("/var/lib/cloud")) return std::optional<Error>{};
  if (has(cloud_init_run / "disabled") || has("/etc/cloud/cloud-init.disabled")) {
    return excuse("cloud-init is disabled or found no data source, so it got no user data",
                  "attach the seed or metadata service; /run/cloud-init/ds-identify.log says what it looked for");
  }
  if (has(cloud_init_run / "status.json") && !has(cloud_init_run / "result.json")) {
    return excuse("cloud-init has not finished", "wait for it with `cloud-init status --wait`");
  }
  const std::string data = TRY(read_if_present(root / user_data_path)).value_or("");
  if (trim(data).empty()) {
    return excuse("cloud-init got no user data", "give the machine user data, then run `cloud-init clean --reboot`");
  }
  const std::string start = to_lower(trim(data).substr(0, 20));
  const Strings known{"#cloud-", "#!", "#include", "## template", "content-type", "mime-version", "from ", "\x1f\x8b"};
  if (std::ranges::none_of(known, [&](const std::string& mark) { return start.starts_with(mark); })) {
    return excuse("cloud-init ignored its user data, which does not start with #cloud-config",
                  "make that the first line, with no byte order mark and not encoded twice");
  }
  if (start.starts_with("#cloud-config")) {
    if (const auto parsed = parse_yaml(data, user_data_path); !parsed) {
      return std::optional{Error{parsed.error().origin,
                                 "cloud-init's user data is not valid: " + parsed.error().problem,
                                 "mend it; `cloud-init schema --system` checks it"}};
    }
  }
  return excuse("cloud-init's user data wrote no configuration",
                fmt::format("check write_files in {}, and /var/log/cloud-init-output.log", user_data_path));
}

}  // namespace

Result<Checkup> examine_config(const Patient& patient) {
  const Inputs& inputs = patient.wanted;
  Checkup checkup{.summary = fmt::format("{}, valid for the role {}", counted(inputs.merged.files.size(), "file"),
                                         name_of(inputs.config.role))};
  for (const auto& [severity, error] : inputs.diagnostics) {
    if (severity == Severity::error) checkup.fault(error);
    if (severity == Severity::warning) checkup.warn(error);
  }
  const fs::path& file = inputs.config.settings.private_registry;
  const CheckedRegistries checked = check_registries(inputs.root, file);
  for (const Error& error : checked.errors) checkup.fault(error);
  for (const Error& error : checked.warnings) checkup.warn(error);
  for (const auto& [host, config] : checked.registries.configs) {
    const RegistryTls tls = config.tls.value_or(RegistryTls{});
    for (const fs::path& named : {tls.ca_file, tls.cert_file, tls.key_file}) {
      if (named.empty() || path_exists(inputs.root / named)) continue;
      checkup.warn({Origin{file}, fmt::format("{} does not exist, so pulls from {} fail", named, host),
                    "put the file there, or mend its path"});
    }
  }
  if (const auto& held = inputs.ledger.state.held) {
    Strings lines = split_lines(held->reason.problem + "\n");
    const std::string problem = "the last change was not applied: " + lines.front();
    checkup.warn({held->reason.origin, problem, held->reason.remedy}, {lines.begin() + 1, lines.end()});
  }
  return checkup;
}

Result<Checkup> examine_boot(const Patient& patient) {
  const bool configured = std::ranges::any_of(patient.wanted.merged.settings, [](const auto& setting) {
    return setting.first != "podstage-release" || setting.second.history.front().origin.line > 0;
  });
  Checkup checkup{.summary =
                      configured ? "the configuration has arrived" : "no configuration; the node runs on defaults"};
  if (Strings errors = TRY(cloud_init_errors(patient.root())); !errors.empty()) {
    checkup.findings.push_back({patient.has_started ? Verdict::warning : Verdict::problem,
                                {.problem = "cloud-init failed",
                                 .remedy = "see `cloud-init status --long` and /var/log/cloud-init-output.log"},
                                std::move(errors)});
  }
  if (configured) return checkup;
  const auto excuse = TRY(cloud_init_excuse(patient.root()));
  if (patient.has_started) {
    if (excuse) checkup.facts.push_back(excuse->problem);
    return checkup;
  }
  checkup.fault({.problem = "no configuration arrived, and the node has never started",
                 .remedy = fmt::format("write {}/config.yaml or a drop-in in config.yaml.d, then start {}", rke2_etc,
                                       patient.unit())});
  if (excuse) checkup.fault(*excuse);
  return checkup;
}

Result<Checkup> examine_services(const Patient& patient) {
  if (!patient.root().is_host()) return skipped("systemd is not asked under --root");
  const std::string own = patient.unit();
  Checkup checkup;
  Strings running;
  for (const std::string& unit : {own, std::string(containerd_unit), std::string(kubelet_unit)}) {
    const UnitState state = TRY(unit_state(unit));
    const Error complaint{.problem = fmt::format("{} is {}", unit, state.text()),
                          .remedy = fmt::format("`journalctl -xeu {}` has the whole story", unit)};
    const auto last_words = [&] { return mask_secrets(last_journal_lines(unit, 5)); };
    if (state.phase == UnitState::Phase::running) running.push_back(unit);
    if (state.phase == UnitState::Phase::exited) checkup.fault(complaint, last_words());
    if (state.phase == UnitState::Phase::starting) checkup.warn(complaint, last_words());
    if (state.phase == UnitState::Phase::stopped && unit == own) {
      checkup.warn({.problem = fmt::format("{} is not running, so nothing looks after this node", unit),
                    .remedy = fmt::format("systemctl enable --now --no-block {}", unit)});
    }
  }
  checkup.summary = "running: " + join(running, ", ");
  return checkup;
}

}  // namespace podstage
