#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>

namespace podstage {

// Empty unless the text is gzip in base64, with or without padding, of at most 16 MiB.
[[nodiscard]] std::string gunzip_base64(std::string text);

// That in a HelmChart's inline package, or else the one that it asks for. Empty if there is neither.
[[nodiscard]] std::string chart_version(const nlohmann::json& chart);

[[nodiscard]] bool is_older_version(const std::string& one, const std::string& other);

}  // namespace podstage
