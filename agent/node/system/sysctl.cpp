#include "node/system/sysctl.h"

#include <fcntl.h>

#include "base/files.h"
#include "base/text.h"

namespace podstage {
namespace {

fs::path sysctl_path(std::string_view name) { return "/proc/sys/" + join(split(name, '.'), "/"); }

}  // namespace

std::optional<long> read_sysctl(std::string_view name) {
  return parse_integer<long>(trim(read_file(sysctl_path(name)).value_or("")));
}

bool is_writable_sysctl(std::string_view name) { return ::access(sysctl_path(name).c_str(), W_OK) == 0; }

Result<> write_sysctl(const Sysctl& setting) {
  const fs::path path = sysctl_path(setting.name);
  return write_all(TRY(open_file(path, O_WRONLY)).get(), std::to_string(setting.value), path);
}

}  // namespace podstage
