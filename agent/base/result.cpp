#include "base/result.h"

#include <cerrno>
#include <system_error>

namespace podstage {
namespace {

std::string remedy_for(int error_number) {
  switch (error_number) {
    case ENOSPC:
    case EDQUOT: return "free some space on that file system, then try again";
    case EACCES:
    case EPERM: return "run as root, or use --root with a folder of your own";
    case EROFS: return "mount that file system read-write";
    case EIO: return "look for disk errors in `journalctl -k`";
    case EMFILE: return "`podstage doctor` shows which limit is reached";
    default: return {};
  }
}

}  // namespace

bool Error::transient() const {
  using enum ErrorKind;
  return kind == system || kind == unreachable || kind == timed_out || kind == interrupted;
}

Failure fail(Error error) { return Failure{std::move(error)}; }

Failure fail(std::string problem, std::string remedy) {
  return fail(Error{.problem = std::move(problem), .remedy = std::move(remedy)});
}

Failure fail_at(Origin origin, std::string problem, std::string remedy) {
  return fail(Error{.origin = std::move(origin), .problem = std::move(problem), .remedy = std::move(remedy)});
}

Failure fail(ErrorKind kind, std::string problem, std::string remedy) {
  return fail(Error{.problem = std::move(problem), .remedy = std::move(remedy), .kind = kind});
}

Failure os_failure(int error_number, std::string_view action) {
  return fail(ErrorKind::system, fmt::format("cannot {}: {}", action, std::generic_category().message(error_number)),
              remedy_for(error_number));
}

Failure path_failure(std::string_view verb, const fs::path& path) {
  const int error_number = errno;
  return os_failure(error_number, fmt::format("{} {}", verb, path));
}

std::string describe(const Origin& origin) {
  return origin.line > 0 ? fmt::format("{}:{}", origin.file, origin.line) : origin.file;
}

std::string describe(const Error& error) {
  std::string text = error.origin ? fmt::format("{}: {}", describe(*error.origin), error.problem) : error.problem;
  if (!error.remedy.empty()) text += "\n  fix: " + error.remedy;
  return text;
}

}  // namespace podstage
