#pragma once

#include <map>
#include <nlohmann/json_fwd.hpp>

#include "base/environment.h"
#include "base/root.h"
#include "config/settings/component.h"
#include "config/settings/diagnostic.h"

namespace podstage {

struct Value {
  std::string text;
  Origin origin;  // A file and line, "--flag" or "$VARIABLE".
  bool operator==(const Value&) const = default;
};
using Values = std::vector<Value>;

// One place that set a key.
struct Assignment {
  Origin origin;
  bool appends = false;
  Values values;
  bool operator==(const Assignment&) const = default;
};

struct Setting {
  Values values;                    // In force: one, or a list's items. None if `[]` undid the key.
  std::vector<Assignment> history;  // From the weakest to the strongest.
  bool operator==(const Setting&) const = default;
};

// Files, flags and variables after the merge, still as text. Booleans are "true" or "false".
struct MergedConfig {
  Role role = Role::server;
  std::map<std::string, Setting, std::less<>> settings;  // Only keys that something set, by their long names.
  Strings files;                                         // Those that were read, in order.
  Diagnostics diagnostics;                               // Found while reading. Not stored in JSON.

  [[nodiscard]] const Values& values(std::string_view key) const;
};

// A list key is repeated for each item.
using KeyValues = std::vector<std::pair<std::string, std::string>>;

struct ConfigSources {
  std::optional<std::string> config;  // --config, a node path. RKE2_CONFIG_FILE beats it.
  KeyValues flags;
  Environment environment;
  // A worker's cluster-wide settings, which beat all else and may be server keys, and the file that they came from.
  KeyValues cluster;
  std::string cluster_file;
};

// The main file as the node sees it. Drop-ins are in that path plus ".d".
[[nodiscard]] fs::path config_path(const ConfigSources& sources);
// Reads on after a fault, so that one run reports them all; interpret() passes the diagnostics on.
[[nodiscard]] MergedConfig read_config(const Root& root, Role role, const ConfigSources& sources);

// The command line that RKE2 would make of it: the files' keys in the order in which they first appear, then the flags.
[[nodiscard]] KeyValues flags_of(const MergedConfig& config);
// Keys whose values differ, sorted. Where a value was written makes no difference.
[[nodiscard]] Strings changed_keys(const MergedConfig& before, const MergedConfig& after);
// Drops tokens and S3 credentials, which no pod or daemon depends on.
[[nodiscard]] MergedConfig without_secrets(MergedConfig config);
// Adds those of `source`.
[[nodiscard]] MergedConfig with_secrets(MergedConfig config, const MergedConfig& source);
// A value of `key` fit for a report: a secret key's is hidden, as are passwords in URLs and secret-looking name=value.
[[nodiscard]] std::string masked_value(std::string_view key, std::string_view text);

void to_json(nlohmann::json& json, const MergedConfig& config);
void from_json(const nlohmann::json& json, MergedConfig& config);

}  // namespace podstage
