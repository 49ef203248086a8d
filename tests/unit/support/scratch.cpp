#include "support/scratch.h"

#include <fstream>

#include "base/files.h"
#include "support/checks.h"

namespace podstage::test {

ScratchDir::ScratchDir() {
  std::string name = fs::temp_directory_path() / "podstage-XXXXXX";
  if (::mkdtemp(name.data()) == nullptr) FAIL("cannot make " << name);
  path_ = name;
}

ScratchDir::~ScratchDir() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

void ScratchDir::write(const fs::path& name, std::string_view content) const {
  fs::create_directories((*this / name).parent_path());
  if (!(std::ofstream(*this / name, std::ios::binary) << content)) FAIL("cannot write " << name);
}

std::string ScratchDir::read(const fs::path& name) const { return must(read_file(*this / name, 256 * mib)); }

bool ScratchDir::has(const fs::path& name) const { return fs::exists(fs::symlink_status(*this / name)); }

std::map<std::string, std::string> ScratchDir::snapshot(const fs::path& folder) const {
  std::map<std::string, std::string> files;
  for (const auto& entry : fs::recursive_directory_iterator(*this / folder)) {
    struct stat status {};
    if (::lstat(entry.path().c_str(), &status) != 0 || S_ISDIR(status.st_mode)) continue;
    files[entry.path().lexically_relative(path_)] =
        fmt::format("{} {}.{}", status.st_ino, status.st_ctim.tv_sec, status.st_ctim.tv_nsec);
  }
  return files;
}

fs::path source_path(const fs::path& name) { return fs::path(PODSTAGE_SOURCE_DIR) / name; }

}  // namespace podstage::test
