#include "peers/systemd/unit_files.h"

#include <re2/re2.h>

#include <map>

#include "base/files.h"
#include "base/text.h"

namespace podstage {
namespace {

// The unit's file, and then its drop-ins by name. Of two with one name, the one in the earlier folder counts.
std::vector<fs::path> files_of_unit(const Root& root, const std::string& unit) {
  std::map<std::string, fs::path> files;
  for (const fs::path folder : {"/etc/systemd/system", "/run/systemd/system", "/usr/local/lib/systemd/system",
                                "/usr/lib/systemd/system", "/lib/systemd/system"}) {
    if (path_exists(root / (folder / unit))) files.emplace("", folder / unit);
    for (const std::string& drop_ins : {unit + ".d", unit.substr(0, unit.find('-') + 1) + ".service.d"}) {
      for (const std::string& name : list_directory(root / (folder / drop_ins)).value_or(Strings{})) {
        if (name.ends_with(".conf")) files.emplace(name, folder / drop_ins / name);
      }
    }
  }
  std::vector<fs::path> paths;
  for (const auto& [name, path] : files) paths.push_back(path);
  return paths;
}

// Without comments, and with continued lines joined.
Strings logical_lines(std::string_view text) {
  Strings lines{""};
  for (const std::string& raw : split_lines(text)) {
    const std::string_view line = trim(raw);
    if (line.starts_with('#') || line.starts_with(';')) continue;
    lines.back() += line;
    if (line.ends_with('\\')) {
      lines.back().back() = ' ';
    } else {
      lines.emplace_back();
    }
  }
  return lines;
}

// Any other specifier stays as it is written, as in a URL's %40.
std::string expand_specifiers(std::string_view text, const std::string& unit) {
  const std::map<char, std::string> meanings{
      {'%', "%"},    {'n', unit},   {'N', fs::path(unit).stem()}, {'p', fs::path(unit).stem()},
      {'E', "/etc"}, {'h', "/root"}};
  std::string expanded;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const bool is_known = text[at] == '%' && at + 1 < text.size() && meanings.contains(text[at + 1]);
    expanded += is_known ? meanings.at(text[++at]) : std::string(1, text[at]);
  }
  return expanded;
}

Strings unquoted_words(std::string_view text) {
  Strings words{""};
  char quote = 0;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char letter = text[at];
    if (letter == '\\' && at + 1 < text.size()) {
      const char next = text[++at];
      words.back() += next == 'n' ? '\n' : next == 't' ? '\t' : next == 's' ? ' ' : next;
    } else if (quote != 0 ? letter == quote : letter == '"' || letter == '\'') {
      quote = quote != 0 ? '\0' : letter;
    } else if (quote == 0 && (letter == ' ' || letter == '\t')) {
      words.emplace_back();
    } else {
      words.back() += letter;
    }
  }
  return words;
}

void take_setting(std::string_view key, const std::string& value, UnitEnvironment& environment) {
  if (key == "EnvironmentFile") {
    const fs::path file = value.substr(value.starts_with('-') ? 1 : 0);
    if (value.empty()) environment.files.clear();
    if (file.is_absolute()) environment.files.push_back(file);
  } else if (key == "Environment") {
    static const RE2 assignment(R"((?s)(\w+)=(.*))");
    if (value.empty()) environment.variables.clear();
    for (const std::string& word : unquoted_words(value)) {
      if (Variable one; RE2::FullMatch(word, assignment, &one.name, &one.value)) {
        environment.variables = overlay(std::move(environment.variables), {one});
      }
    }
  }
}

}  // namespace

UnitEnvironment read_unit_environment(const Root& root, const std::string& unit) {
  UnitEnvironment environment;
  for (const fs::path& file : files_of_unit(root, unit)) {
    bool in_service = false;
    for (const std::string& line : logical_lines(read_file(root / file, mib).value_or(""))) {
      if (line.starts_with('[')) in_service = line == "[Service]";
      if (const auto setting = cut(line, '='); setting && in_service) {
        take_setting(trim(setting->first), expand_specifiers(trim(setting->second), unit), environment);
      }
    }
  }
  return environment;
}

}  // namespace podstage
