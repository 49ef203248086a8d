#pragma once

#include <sys/stat.h>

#include <cstdint>
#include <memory>
#include <stop_token>

#include "base/result.h"

namespace podstage {

struct TarEntry {
  enum class Type { file, directory, symlink, hard_link, other };

  std::string name;  // As stored.
  Type type = Type::other;
  std::uint64_t size = 0;
  std::string link_target;
  mode_t mode = 0;
  uid_t user = 0;
  gid_t group = 0;
  timespec modified{};
  bool has_extras = false;  // Extended attributes, holes, a time before 1970, or a name in an unknown character set.
};

// Whether these first bytes of a file are those of gzip, zstd, lz4, bzip2 or xz.
[[nodiscard]] bool starts_compressed(std::string_view head);

// Reads a tar file from front to back: plain, gzip, zstd, lz4, bzip2 or xz, as its content says.
// Errors give the cause but not the file's name.
class TarReader {
 public:
  [[nodiscard]] static Result<TarReader> open(const fs::path& path, const std::stop_token& stop = {});
  TarReader(TarReader&&) noexcept;
  TarReader& operator=(TarReader&&) noexcept;
  ~TarReader();

  // Skips what is left of the current entry. Nothing at the end, once the end is known to be the real one.
  [[nodiscard]] Result<std::optional<TarEntry>> next();
  // The entry's next piece, valid until the next call; empty at its end.
  [[nodiscard]] Result<std::string_view> read();
  [[nodiscard]] Result<std::string> read_all();

  // If not, skipping an entry costs nothing.
  [[nodiscard]] bool is_compressed() const;
  // Without its compression, if the file says so.
  [[nodiscard]] std::optional<std::uint64_t> stated_size() const;
  // How far it has come in the file itself.
  [[nodiscard]] std::uint64_t position() const;

 private:
  class Input;
  struct State;
  explicit TarReader(std::unique_ptr<State> state);
  std::unique_ptr<State> state_;
};

}  // namespace podstage
