#include "config/settings/config_files.h"

#include "base/files.h"
#include "base/text.h"
#include "base/yaml/yaml.h"

namespace podstage {
namespace {

void report_file(ConfigFiles& into, Severity severity, const fs::path& file, std::string problem, std::string remedy) {
  into.diagnostics.push_back({severity, {Origin{file}, std::move(problem), std::move(remedy)}});
}

// False if there is no such file.
bool read_config_file(const Root& root, Role role, const fs::path& file, bool is_drop_in, ConfigFiles& into) {
  const auto text = read_if_present(root / file, YamlLimits{}.bytes);
  if (!text) {
    const Error& error = text.error();
    report_file(into, Severity::error, file, error.problem,
                error.remedy.empty() ? "make it a regular file" : error.remedy);
    return true;
  }
  if (!*text) {
    std::error_code ignored;
    if (fs::is_symlink(root.entry(file), ignored)) {
      report_file(into, is_drop_in ? Severity::error : Severity::warning, file,
                  is_drop_in ? "this is a broken link, for which RKE2 silently ignores every configuration file"
                             : "this is a broken link",
                  "remove the link, or create the file that it points to");
    }
    return false;
  }
  into.files.push_back(file);
  if (is_drop_in && trim(join(split_lines(**text), "")).empty()) {
    report_file(into, Severity::warning, file, "this drop-in is empty",
                "if a script wrote it with `echo <<EOF`, use `cat <<EOF`; otherwise remove it");
  }
  parse_config_file(**text, file, role, into);
  return true;
}

bool has_yaml_suffix(std::string_view name) {
  const std::string lower = to_lower(name);
  return lower.ends_with(".yaml") || lower.ends_with(".yml");
}

}  // namespace

ConfigFiles read_config_files(const Root& root, Role role, const fs::path& main_file) {
  ConfigFiles result;
  if (!read_config_file(root, role, main_file, /*is_drop_in=*/false, result)) {
    const fs::path misnamed = fs::path(main_file).replace_extension(".yml");
    if (path_exists(root / misnamed)) {
      report_file(result, Severity::warning, misnamed, "this file is ignored",
                  fmt::format("rename it to {}", main_file.filename()));
    }
  }

  const fs::path folder = main_file.native() + ".d";
  const auto names = list_directory(root / folder);
  if (!names) {
    report_file(result, Severity::error, folder, names.error().problem, names.error().remedy);
    return result;
  }
  for (const std::string& name : *names) {
    const fs::path file = folder / name;
    if (const auto status = stat_path(root / file); status && S_ISDIR(status->st_mode)) continue;
    if (has_yaml_suffix(name)) {
      read_config_file(root, role, file, /*is_drop_in=*/true, result);
    } else if (!name.starts_with('.')) {  // Editors and configuration managers keep their temporary files so.
      report_file(result, Severity::warning, file, "this drop-in is ignored for its suffix",
                  "give it a name that ends in .yaml or .yml, or move it out of this folder");
    }
  }
  return result;
}

}  // namespace podstage
