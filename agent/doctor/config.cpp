#include "doctor/checks.h"
#include "images/registry/registries.h"

namespace podstage {

Result<CheckResult> examine_config(const DoctorContext& context) {
  const Inputs& inputs = context.wanted;
  CheckResult result{.summary = fmt::format("{}, valid for the role {}", counted(inputs.merged.files.size(), "file"),
                                            name_of(inputs.config.role))};
  for (const auto& [severity, error] : inputs.diagnostics) {
    if (severity == Severity::error) result.fault(error);
    if (severity == Severity::warning) result.warn(error);
  }
  const fs::path& file = inputs.config.settings.private_registry;
  const CheckedRegistries checked = check_registries(inputs.root, file);
  for (const Error& error : checked.errors) result.fault(error);
  for (const Error& error : checked.warnings) result.warn(error);
  for (const auto& [host, config] : checked.registries.configs) {
    const RegistryTls tls = config.tls.value_or(RegistryTls{});
    for (const fs::path& named : {tls.ca_file, tls.cert_file, tls.key_file}) {
      if (named.empty() || path_exists(inputs.root / named)) continue;
      result.warn({Origin{file}, fmt::format("{} does not exist, so pulls from {} fail", named, host),
                   "put the file there, or fix its path"});
    }
  }
  if (const auto& held = inputs.stored.state.held) {
    Strings lines = split_lines(held->reason.problem + "\n");
    const std::string problem = "the last change was not applied: " + lines.front();
    result.warn({held->reason.origin, problem, held->reason.remedy}, {lines.begin() + 1, lines.end()});
  }
  return result;
}

}  // namespace podstage
