#pragma once

#include <functional>

#include <stop_token>
#include "base/crypto.h"
#include "base/handle.h"

// A snapshot is etcd's database, and then the SHA-256 of that. A compressed one is a zip file with one entry.
namespace podstage {

using ByteSink = std::function<Result<>(std::string_view)>;
// Gives its bytes to the sink, piece by piece.
using ByteSource = std::function<Result<>(const ByteSink&)>;

// Gives the database alone to `sink`, and fails at the end unless the hash fits it. Returns the hash.
[[nodiscard]] Result<std::string> read_verified(const ByteSource& snapshot, const ByteSink& sink);

// Writes the source to a new file, which only its owner can read, and syncs it.
[[nodiscard]] Result<> write_stream(const fs::path& path, const ByteSource& source, const std::stop_token& stop);

// A file as it is, or the entry of a zip file.
[[nodiscard]] ByteSource unzipped(const fs::path& path);
[[nodiscard]] ByteSource zipped(const fs::path& path, const std::string& entry);

// Hands on large blocks from another thread, so that the source does not wait while the sink works.
[[nodiscard]] ByteSource read_ahead(ByteSource source);

}  // namespace podstage
