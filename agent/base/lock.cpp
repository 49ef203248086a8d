#include "base/lock.h"

#include <fcntl.h>
#include <sys/file.h>

#include "base/files.h"
#include "base/text.h"

namespace podstage {
namespace {

Failure held_by_another(const fs::path& path) {
  const Strings holder = split_lines(read_file(path).value_or(""));
  if (holder.size() != 2) return fail("another podstage is changing this node", "wait for it to finish");
  const std::string& command = holder[0];
  std::string remedy = "wait for it to finish, or stop it";
  if (command == "server" || command == "agent") {
    remedy = fmt::format(
        "the service imports images by itself; to apply changes, run "
        "`systemctl reload podstage-{}` or `podstage reload`",
        command);
  }
  return fail(fmt::format("`podstage {}` is running on this node (process {})", command, holder[1]), remedy);
}

}  // namespace

Result<WriterLock> WriterLock::take(const Root& root, std::string_view command) {
  const fs::path path = root / (run_directory / "lock");
  TRY(make_directories(path.parent_path(), 0700));
  for (;;) {
    Fd file = TRY(open_file(path, O_RDWR | O_CREAT));
    if (::flock(file.get(), LOCK_EX | LOCK_NB) != 0) {
      return errno == EWOULDBLOCK ? held_by_another(path) : path_failure("lock", path);
    }
    struct stat status {};
    if (::fstat(file.get(), &status) != 0) return path_failure("lock", path);
    if (status.st_nlink == 0) continue;  // The last holder removed it just now.
    WriterLock lock(path, std::move(file));
    if (::ftruncate(lock.file_.get(), 0) != 0) return path_failure("write", path);
    TRY(write_all(lock.file_.get(), fmt::format("{}\n{}\n", command, ::getpid()), path));
    return lock;
  }
}

WriterLock::~WriterLock() {
  if (file_) ::unlink(path_.c_str());
}

}  // namespace podstage
