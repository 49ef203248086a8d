#pragma once

#include "config/settings/keys.h"
#include "config/settings/merged_config.h"

// The step before the merge: from config.yaml and its drop-ins to assignments, in reading order.
namespace podstage {

struct KeyAssignment {
  const Key* key = nullptr;
  Assignment assignment;
  bool by_alias = false;
};

struct ConfigFiles {
  Strings files;
  std::vector<KeyAssignment> assignments;
  std::vector<Origin> objects;  // The files that have apiVersion and kind.
  Diagnostics diagnostics;
};

[[nodiscard]] ConfigFiles read_config_files(const Root& root, Role role, const fs::path& main_file);

// Adds what one file's text says.
void parse_config_file(std::string_view text, const std::string& file, Role role, ConfigFiles& into);

}  // namespace podstage
