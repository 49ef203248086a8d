#include "config/settings/value_reader.h"

#include "base/text.h"
#include "config/settings/keys.h"

namespace podstage {

std::string ValueReader::text(std::string_view key) const {
  if (const Values& values = config_.values(key); !values.empty() && !values.back().text.empty()) {
    return values.back().text;
  }
  const std::string_view fallback = find_key(key)->fallback;
  return std::string(fallback.starts_with('(') ? "" : fallback);
}

Values ValueReader::items(std::string_view key) {
  Values items;
  for (const Value& item : config_.values(key)) {
    if (item.text.empty()) {
      report(Severity::warning, key, item.origin, "an empty item is ignored", "remove it");
    } else {
      items.push_back(item);
    }
  }
  return items;
}

Values ValueReader::pieces(std::string_view key, Severity untidy) {
  Values pieces;
  for (const Value& item : config_.values(key)) {
    bool tidy = true;
    for (const std::string& piece : split(item.text, ',')) {
      const std::string_view trimmed = trim(piece);
      tidy = tidy && !piece.empty() && trimmed == piece;
      if (!trimmed.empty()) pieces.push_back({std::string(trimmed), item.origin});
    }
    if (item.text.empty()) {
      report(untidy, key, item.origin, "an item is empty", fmt::format("remove it, or write `{}: []`", key));
    } else if (!tidy) {
      reject(untidy, key, item, "has a space or nothing beside a comma, which RKE2 takes as part of the list",
             "remove the spaces and extra commas, or write a YAML list");
    }
  }
  return pieces;
}

void ValueReader::report(Severity severity, std::string_view key, const std::optional<Origin>& origin,
                         std::string_view problem, std::string remedy) {
  diagnostics_.push_back({severity, {origin, fmt::format("{}: {}", key, problem), std::move(remedy)}});
}

void ValueReader::report(Severity severity, std::string_view key, std::string_view problem, std::string remedy) {
  const Values& values = config_.values(key);
  report(severity, key, values.empty() ? std::nullopt : std::optional{values.back().origin}, problem,
         std::move(remedy));
}

void ValueReader::reject(Severity severity, std::string_view key, const Value& value, std::string_view complaint,
                         std::string remedy) {
  report(severity, key, value.origin, fmt::format("{:?} {}", masked_value(key, value.text), complaint),
         std::move(remedy));
}

std::optional<Reference> read_image(ValueReader& reader, std::string_view key) {
  const std::string text = reader.text(key);
  if (text.empty()) return std::nullopt;
  auto image = parse_reference(trim(text));
  if (image) return std::move(*image);
  reader.report(Severity::error, key, image.error().problem, image.error().remedy);
  return std::nullopt;
}

}  // namespace podstage
