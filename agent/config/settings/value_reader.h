#pragma once

#include "config/settings/settings.h"

namespace podstage {

// Hands out the values of a merged configuration by type, and collects what is wrong with them.
class ValueReader {
 public:
  ValueReader(const MergedConfig& config, Diagnostics& diagnostics) : config_(config), diagnostics_(diagnostics) {}

  [[nodiscard]] bool is_set(std::string_view key) const { return !config_.values(key).empty(); }
  // The key table's default stands in for an absent or empty value.
  [[nodiscard]] std::string text(std::string_view key) const;
  [[nodiscard]] bool flag(std::string_view key) const { return text(key) == "true"; }
  // Without the empty ones, which get a warning.
  [[nodiscard]] Values items(std::string_view key);
  // The items split at commas and trimmed. RKE2 trims nothing: `untidy` says how it fares with spaces and empty pieces.
  [[nodiscard]] Values pieces(std::string_view key, Severity untidy);

  void report(Severity severity, std::string_view key, const std::optional<Origin>& origin, std::string_view problem,
              std::string remedy);
  // At the key's last value.
  void report(Severity severity, std::string_view key, std::string_view problem, std::string remedy);
  // key: "value" <complaint>
  void reject(Severity severity, std::string_view key, const Value& value, std::string_view complaint,
              std::string remedy);

  [[nodiscard]] const MergedConfig& config() const { return config_; }

 private:
  const MergedConfig& config_;
  Diagnostics& diagnostics_;
};

// The parts of interpret() that have a file of their own.
[[nodiscard]] Arguments read_arguments(ValueReader& reader, std::string_view key);
void read_components(ValueReader& reader, Settings& settings);
void read_charts(ValueReader& reader, Settings& settings);
void read_snapshots(ValueReader& reader, Settings& settings);
void check_settings(ValueReader& reader, const Settings& settings);
// Empty if the key is not set, or wrongly.
[[nodiscard]] std::optional<Reference> read_image(ValueReader& reader, std::string_view key);

}  // namespace podstage
