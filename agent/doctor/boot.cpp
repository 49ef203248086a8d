// "The VM came up and nothing happened."
#include <algorithm>

#include "base/json.h"
#include "base/secrets.h"
#include "base/yaml/yaml.h"
#include "doctor/checks.h"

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
      add_once(errors, error.is_string() ? error.get<std::string>() : error.dump());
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
Result<std::optional<Error>> why_cloud_init_wrote_nothing(const Root& root) {
  const auto cause = [](std::string problem, std::string remedy) {
    return std::optional{Error{.problem = std::move(problem), .remedy = std::move(remedy)}};
  };
  const auto has = [&](const fs::path& path) { return path_exists(root / path); };
  if (!has(cloud_init_run) && !has("/var/lib/cloud")) return std::optional<Error>{};
  if (has(cloud_init_run / "disabled") || has("/etc/cloud/cloud-init.disabled")) {
    return cause("cloud-init is disabled or found no data source, so it got no user data",
                 "attach the seed or metadata service; /run/cloud-init/ds-identify.log says what it looked for");
  }
  if (has(cloud_init_run / "status.json") && !has(cloud_init_run / "result.json")) {
    return cause("cloud-init has not finished", "wait for it with `cloud-init status --wait`");
  }
  const std::string data = TRY(read_if_present(root / user_data_path)).value_or("");
  if (trim(data).empty()) {
    return cause("cloud-init got no user data", "give the machine user data, then run `cloud-init clean --reboot`");
  }
  const std::string start = to_lower(trim(data).substr(0, 20));
  const Strings known{"#cloud-", "#!", "#include", "## template", "content-type", "mime-version", "from ", "\x1f\x8b"};
  if (std::ranges::none_of(known, [&](const std::string& mark) { return start.starts_with(mark); })) {
    return cause("cloud-init ignored its user data, which does not start with #cloud-config",
                 "make that the first line, with no byte order mark and not encoded twice");
  }
  if (start.starts_with("#cloud-config")) {
    if (const auto parsed = parse_yaml(data, user_data_path); !parsed) {
      return std::optional{Error{parsed.error().origin,
                                 "cloud-init's user data is not valid: " + parsed.error().problem,
                                 "fix it; `cloud-init schema --system` checks it"}};
    }
  }
  return cause("cloud-init's user data wrote no configuration",
               fmt::format("check write_files in {}, and /var/log/cloud-init-output.log", user_data_path));
}

}  // namespace

Result<CheckResult> examine_boot(const DoctorContext& context) {
  const bool configured = std::ranges::any_of(context.wanted.merged.settings, [](const auto& setting) {
    return setting.first != "podstage-release" || setting.second.history.front().origin.line > 0;
  });
  CheckResult result{.summary =
                         configured ? "the configuration has arrived" : "no configuration; the node runs on defaults"};
  if (Strings errors = TRY(cloud_init_errors(context.root())); !errors.empty()) {
    result.findings.push_back({context.has_started ? Verdict::warning : Verdict::problem,
                               {.problem = "cloud-init failed",
                                .remedy = "see `cloud-init status --long` and /var/log/cloud-init-output.log"},
                               std::move(errors)});
  }
  if (configured) return result;
  const auto cause = TRY(why_cloud_init_wrote_nothing(context.root()));
  if (context.has_started) {
    if (cause) result.facts.push_back(cause->problem);
    return result;
  }
  result.fault({.problem = "no configuration arrived, and the node has never started",
                .remedy = fmt::format("write {}/config.yaml or a drop-in in config.yaml.d, then start {}", rke2_etc,
                                      context.unit())});
  if (cause) result.fault(*cause);
  return result;
}

}  // namespace podstage
