#pragma once

#include <string>

namespace podstage {

// gzip, and for a few kilobytes of JSON the very bytes that Go's library makes. RKE2 compares a Job's compressed record
// with its own, and runs the Job again if they differ. zlib chooses other matches and codes.
[[nodiscard]] std::string gzip_as_go_does(std::string_view text);

}  // namespace podstage
