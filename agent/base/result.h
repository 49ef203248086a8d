#pragma once

#include <fmt/format.h>

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <tl/expected.hpp>
#include <utility>
#include <vector>

namespace podstage {

namespace fs = std::filesystem;
using Strings = std::vector<std::string>;

// Where something was written: a file and line, or with line 0 a whole file, a flag or a variable.
struct Origin {
  std::string file;
  int line = 0;
  bool operator==(const Origin&) const = default;
};

// What code may decide by. The words of an Error are for people alone.
enum class ErrorKind {
  invalid,      // The input is wrong, and stays so until someone changes it.
  system,       // The kernel or another program failed, as on a full disk.
  unreachable,  // No connection could be made, or it broke.
  timed_out,
  interrupted,  // A stop was requested.
  tls,          // One side does not accept the other's certificate.
  refused,      // The other side has answered, and said no.
  unsupported,  // This machine or this containerd cannot do it at all.
};

// Says where, what, and what to do. Libraries return it; only the top of a command or of the service logs it.
struct Error {
  std::optional<Origin> origin;
  std::string problem;
  std::string remedy;
  ErrorKind kind = ErrorKind::invalid;

  // Whether the same attempt may succeed later.
  [[nodiscard]] bool transient() const;
  bool operator==(const Error& other) const {
    return origin == other.origin && problem == other.problem && remedy == other.remedy;
  }
};

template <class T = void>
using Result = tl::expected<T, Error>;
using Failure = tl::unexpected<Error>;

[[nodiscard]] Failure fail(Error error);
[[nodiscard]] Failure fail(std::string problem, std::string remedy = {});
[[nodiscard]] Failure fail_at(Origin origin, std::string problem, std::string remedy = {});
[[nodiscard]] Failure fail(ErrorKind kind, std::string problem, std::string remedy = {});
// "cannot <action>: <reason>", with a remedy for the reasons that have one.
[[nodiscard]] Failure os_failure(int error_number, std::string_view action);
// The same for the call on `path` that has just set errno.
[[nodiscard]] Failure path_failure(std::string_view verb, const fs::path& path);

// "file:line", or the file alone.
[[nodiscard]] std::string describe(const Origin& origin);
// "file:line: problem", then the remedy on a line of its own.
[[nodiscard]] std::string describe(const Error& error);

// Puts "<context>: " before the problem of a failed result.
template <class T>
[[nodiscard]] Result<T> in_context(std::string_view context, Result<T> result) {
  if (!result) result.error().problem = fmt::format("{}: {}", context, result.error().problem);
  return result;
}

// For the top of a thread, where an exception would end the process. `work` returns a Result.
template <class Work>
[[nodiscard]] auto catching(const Work& work) -> decltype(work()) {
  try {
    return work();
  } catch (const std::exception& error) {
    return fail(ErrorKind::system, error.what());
  }
}

template <class T>
T take_value(Result<T>& result) {
  if constexpr (!std::is_void_v<T>) return std::move(*result);
}

}  // namespace podstage

// Yields the value of a Result, or returns its error from the enclosing function.
// Not for use inside a braced initialiser, where GCC would leak the members already built.
#define TRY(...)                                                   \
  __extension__({                                                  \
    auto tried = (__VA_ARGS__);                                    \
    if (!tried) return ::podstage::fail(std::move(tried.error())); \
    ::podstage::take_value(tried);                                 \
  })

template <>
struct fmt::formatter<std::filesystem::path> : fmt::formatter<std::string_view> {
  auto format(const std::filesystem::path& path, format_context& context) const {
    return fmt::formatter<std::string_view>::format(path.native(), context);
  }
};
