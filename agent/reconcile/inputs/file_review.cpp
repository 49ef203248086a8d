#include "reconcile/inputs/file_review.h"

#include <re2/re2.h>
#include <unistd.h>

#include "base/text.h"
#include "config/host/review.h"
#include "images/registry/registries.h"
#include "node/daemons/kubelet_review.h"
#include "node/pods/pod_arguments.h"
#include "node/pods/side_files.h"
#include "reconcile/inputs/service_environment.h"

namespace podstage {
namespace {

// A user who may not look is not told that it is missing.
void require_file(const Inputs& inputs, const fs::path& path, Error error, Diagnostics& found) {
  if (::access((inputs.root / path).c_str(), F_OK) == 0 || errno == EACCES) return;
  found.push_back({is_on_node(inputs) ? Severity::warning : Severity::note, std::move(error)});
}

void review_registries(const Inputs& inputs, Diagnostics& found) {
  const fs::path& file = inputs.config.settings.private_registry;
  const CheckedRegistries checked = check_registries(inputs.root, file);
  for (const Error& error : checked.errors) found.push_back({Severity::error, error});
  for (const Error& warning : checked.warnings) found.push_back({Severity::warning, warning});
  for (const auto& [path, line] : checked.named_files) {
    require_file(inputs, path,
                 {Origin{file, line}, fmt::format("{} does not exist, so the pulls that need it fail", path),
                  "put the file there, or correct its path"},
                 found);
  }
}

bool names_input_file(const Argument& argument) {
  static const RE2 input(R"(.*(file|config|-certificate|-certificate-authority|-client-key)|resolv-conf)");
  static const RE2 output(R"((log|lock)[-_]file)");
  return argument.value.starts_with('/') && RE2::FullMatch(argument.name, input) &&
         !RE2::FullMatch(argument.name, output) && !contains(argument.value, "$(");
}

// Where the host has what a pod sees at `path`.
fs::path source_of(const fs::path& path, const std::vector<ExtraMount>& mounts) {
  fs::path source = path;
  for (const ExtraMount& mount : mounts) {
    const fs::path below = path.lexically_relative(mount.destination);
    if (!below.empty() && *below.begin() != "..") source = below == "." ? fs::path(mount.source) : mount.source / below;
  }
  return source;
}

void review_named_files(const Inputs& inputs, Diagnostics& found) {
  const NodeConfig& config = inputs.config;
  const std::vector<SideFile> generated = side_files(config, {});
  const auto review = [&](std::string_view program, const Argument& argument, const fs::path& path) {
    const auto origin = argument.origin ? argument.origin : config.settings.origin(argument.key);
    const auto is_it = [&](const SideFile& side) { return side.file.path == path; };
    if (!origin || argument.key == "data-dir" || !names_input_file(argument)) return;
    if (!is_operator_file(config.layout(), generated, path) || std::ranges::any_of(generated, is_it)) return;
    require_file(inputs, path,
                 {origin, fmt::format("{}: {} does not exist, and {} needs it", argument.key, path, program),
                  "put the file there before the node starts, or correct its path"},
                 found);
  };
  for (const Component component : config.components()) {
    for (const Argument& argument : pod_arguments(config, component)) {
      review(name_of(component), argument, source_of(argument.value, config.settings.of(component).extra_mounts));
    }
  }
  Arguments kubelet = config.settings.kubelet_arguments;
  kubelet.push_back({"resolv-conf", config.settings.resolv_conf, "resolv-conf"});
  for (const Argument& argument : kubelet) {
    if (argument.name != "config") review("the kubelet", argument, argument.value);  // That one is an error.
  }
}

// The last line that sets one of the variables.
std::optional<Origin> origin_of_variable(const Inputs& inputs, const RE2& assignment) {
  std::optional<Origin> origin;
  for (const fs::path& path : environment_paths(inputs.root, inputs.config.role)) {
    int number = 0;
    for (const std::string& line : split_lines(read_file(inputs.root / path).value_or(""))) {
      ++number;
      if (!trim(line).starts_with('#') && RE2::PartialMatch(line, assignment)) origin = {path, number};
    }
  }
  return origin;
}

// containerd runs the CNI plugins, and they call the API at its service address.
void review_containerd_proxy(const Inputs& inputs, Diagnostics& found) {
  const NodeConfig& config = inputs.config;
  const Environment environment = config.containerd_environment();
  const auto either_case = [&](const std::string& name) {
    const std::string value = value_of(environment, name);
    return value.empty() ? value_of(environment, to_lower(name)) : value;
  };
  // A worker learns the range only with its credentials.
  const bool knows_range = config.is_server() || !config.settings.service_cidrs.empty();
  if (!config.owns_containerd() || !knows_range || either_case("HTTPS_PROXY").empty()) return;
  const IpAddress api = config.service_cidrs().front().address_at(1);
  for (const std::string& piece : split(either_case("NO_PROXY"), ',')) {
    const auto range = parse_cidr(trim(piece));
    if (trim(piece) == "*" || trim(piece) == api.text() || (range && range->contains(api))) return;
  }
  const bool has_own = !value_of(config.environment, "CONTAINERD_NO_PROXY").empty();
  warn(found, origin_of_variable(inputs, RE2(has_own ? "CONTAINERD_NO_PROXY=" : "(?i)(https|no)_proxy=")),
       "containerd has a proxy, and the service range is not exempt from it, so CNI plugins cannot reach the API",
       fmt::format("add {} to {}NO_PROXY", comma_joined(config.service_cidrs()), has_own ? "CONTAINERD_" : ""));
}

}  // namespace

bool is_on_node(const Inputs& inputs) { return path_exists(inputs.root / inputs.config.layout().data_dir); }

Diagnostics review_files(const Inputs& inputs) {
  Diagnostics found = inputs.diagnostics;
  review_registries(inputs, found);
  review_named_files(inputs, found);
  review_kubelet_files(inputs.root, inputs.config, found);
  review_containerd_proxy(inputs, found);
  return found;
}

}  // namespace podstage
