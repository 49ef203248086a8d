#include "addons/package.h"

#include <archive.h>
#include <archive_entry.h>

#include <cstring>

#include "base/crypto.h"
#include "base/files.h"
#include "base/json.h"
#include "base/text.h"
#include "base/yaml/yaml.h"
#include "node/pods/document.h"

namespace podstage {
namespace {

// The first entry that `is_wanted` picks.
std::string read_gzipped(std::string text, int (*format)(archive*), bool (*is_wanted)(const fs::path&)) {
  text.resize((text.size() + 3) / 4 * 4, '=');
  const std::string bytes = from_base64(text).value_or("");
  const Handle<archive, archive_read_free> reader{archive_read_new()};
  archive_read_support_filter_gzip(reader.get());
  format(reader.get());
  if (archive_read_open_memory(reader.get(), bytes.data(), bytes.size()) != ARCHIVE_OK) return {};
  for (archive_entry* entry = nullptr; archive_read_next_header(reader.get(), &entry) == ARCHIVE_OK;) {
    if (archive_entry_pathname(entry) == nullptr || !is_wanted(archive_entry_pathname(entry))) continue;
    std::string content;
    std::array<char, 16 * kib> piece{};
    while (const la_ssize_t count = archive_read_data(reader.get(), piece.data(), piece.size())) {
      if (count < 0 || content.size() > 16 * mib) return {};
      content.append(piece.data(), count);
    }
    return content;
  }
  return {};
}

}  // namespace

std::string gunzip_base64(std::string text) {
  return read_gzipped(std::move(text), archive_read_support_format_raw, [](const fs::path&) { return true; });
}

std::string chart_version(const Json& chart) {
  const auto is_own = [](const fs::path& path) {
    return path.filename() == "Chart.yaml" && !path.parent_path().has_parent_path();
  };
  const auto documents =
      parse_yaml(read_gzipped(text_at(chart, "/spec/chartContent"), archive_read_support_format_tar, is_own), {});
  const YamlNode* version = documents && !documents->empty() ? documents->front().find("version") : nullptr;
  return version != nullptr ? version->text : text_at(chart, "/spec/version");
}

// By the numbers alone. Of two with the same numbers, neither is older.
bool is_older_version(const std::string& one, const std::string& other) {
  const auto numbers = [](std::string_view text) {
    if (text.starts_with('v')) text.remove_prefix(1);
    return std::string(text.substr(0, text.find_first_of("-+")));
  };
  return !one.empty() && ::strverscmp(numbers(one).c_str(), numbers(other).c_str()) < 0;
}

}  // namespace podstage
