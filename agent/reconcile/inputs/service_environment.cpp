#include "reconcile/inputs/service_environment.h"

#include <algorithm>

#include "base/files.h"
#include "base/text.h"
#include "peers/systemd/unit_files.h"

namespace podstage {
namespace {

// Consumes one value, up to the end of its last line.
std::string take_assigned_value(std::string_view& text) {
  std::string value;
  std::size_t kept = 0;  // White space at the end stays only if it was quoted.
  char quote = 0;
  bool may_quote = true;  // After the first bare character, quotes are text.
  while (!text.empty() && (quote != 0 || text.front() != '\n')) {
    const char next = text.front();
    text.remove_prefix(1);
    const bool blank = quote == 0 && (next == ' ' || next == '\t');
    if (next == '\\' && quote != '\'' && !text.empty()) {
      if (quote == '"' && !contains("\"\\`$\n", text.substr(0, 1))) value += next;
      if (text.front() != '\n') value += text.front();
      text.remove_prefix(1);
    } else if (quote != 0 && next == quote) {
      quote = 0;
    } else if (quote == 0 && may_quote && (next == '"' || next == '\'')) {
      quote = next;
    } else if (!blank || !may_quote) {
      value += next;
      may_quote = may_quote && quote != 0;
    }
    if (!blank) kept = value.size();
  }
  return value.erase(kept);
}

bool is_variable_name(std::string_view name) {
  const auto fits = [](unsigned char letter) { return std::isalnum(letter) != 0 || letter == '_'; };
  return !name.empty() && std::ranges::all_of(name, fits);
}

bool matters_to_podstage(const std::string& name) {
  constexpr std::array prefixes{"RKE2_", "RKE_", "CONTAINERD_", "CATTLE_", "AWS_", "AZURE_", "GOOGLE_", "SSL_CERT_"};
  return contains(to_lower(name), "proxy") ||
         std::ranges::any_of(prefixes, [&](const char* prefix) { return name.starts_with(prefix); });
}

Strings units_of(Role role) {
  return {fmt::format("rke2-{}.service", name_of(role)), fmt::format("podstage-{}.service", name_of(role))};
}

UnitEnvironment read_units(const Root& root, Role role) {
  const std::string rke2 = fmt::format("rke2-{}", name_of(role));
  const std::string own = fmt::format("podstage-{}", name_of(role));
  // What the two units name as they are shipped. RKE2's files count also once RKE2 is removed.
  const std::array<std::vector<fs::path>, 2> shipped{{
      {"/etc/default/" + rke2, "/etc/sysconfig/" + rke2, "/usr/lib/systemd/system/" + rke2 + ".env",
       "/usr/local/lib/systemd/system/" + rke2 + ".env", "/opt/rke2/lib/systemd/system/" + rke2 + ".env",
       "/etc/systemd/system/" + rke2 + ".env"},
      {"/etc/default/" + own, "/etc/sysconfig/" + own},
  }};
  UnitEnvironment all;
  for (std::size_t index = 0; const std::string& unit : units_of(role)) {
    const UnitEnvironment read = read_unit_environment(root, unit);
    all.variables = overlay(std::move(all.variables), read.variables);
    for (const auto* files : {&shipped.at(index++), &read.files}) {
      for (const fs::path& file : *files) add_once(all.files, file);
    }
  }
  return all;
}

}  // namespace

Environment parse_environment_file(std::string_view text) {
  const std::string clean = join(split_lines(text), "\n");
  Environment variables;
  for (std::string_view rest = clean; !rest.empty(); rest.remove_prefix(rest.empty() ? 0 : 1)) {
    const std::string_view line = rest.substr(0, rest.find('\n'));
    const auto assignment = cut(line, '=');
    if (!assignment || !is_variable_name(trim(assignment->first))) {  // Comments too.
      rest.remove_prefix(line.size());
      continue;
    }
    rest.remove_prefix(assignment->first.size() + 1);
    variables = overlay(std::move(variables), {{std::string(trim(assignment->first)), take_assigned_value(rest)}});
  }
  return variables;
}

std::vector<fs::path> environment_paths(const Root& root, Role role) {
  const UnitEnvironment units = read_units(root, role);
  std::vector<fs::path> paths = units.files;
  for (const std::string& unit : units_of(role)) {
    paths.insert(paths.end(), {"/etc/systemd/system/" + unit, "/etc/systemd/system/" + unit + ".d"});
  }
  return paths;
}

Environment read_environment_files(const Root& root, Role role) {
  auto [variables, files] = read_units(root, role);
  for (const fs::path& path : files) {
    variables = overlay(std::move(variables), parse_environment_file(read_file(root / path, mib).value_or("")));
  }
  return variables;
}

Environment own_variables(const Environment& process, const Environment& from_files) {
  Environment own = process;
  std::erase_if(own, [&](const Variable& variable) {
    const auto same_name = [&](const Variable& other) { return other.name == variable.name; };
    return !matters_to_podstage(variable.name) || std::ranges::any_of(from_files, same_name);
  });
  return own;
}

}  // namespace podstage
