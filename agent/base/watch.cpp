#include "base/watch.h"

#include <array>

#include "base/files.h"

namespace podstage {
namespace {

Failure inotify_failure(const fs::path& path) {
  if (errno != ENOSPC && errno != EMFILE) return path_failure("watch", path);
  return fail(fmt::format("cannot watch {}: an inotify limit is reached", path),
              "raise fs.inotify.max_user_instances and max_user_watches; `podstage doctor` names the largest users");
}

}  // namespace

Result<std::unique_ptr<PathWatch>> PathWatch::start(EventLoop& loop, std::vector<fs::path> paths, Duration quiet,
                                                    Callback on_change, Reporter reporter) {
  Fd inotify{::inotify_init1(IN_CLOEXEC | IN_NONBLOCK)};
  if (!inotify) return inotify_failure("files");
  auto watch = std::make_unique<PathWatch>(loop, std::move(inotify), std::move(paths), quiet, std::move(on_change),
                                           std::move(reporter));
  TRY(watch->arm());
  return watch;
}

PathWatch::PathWatch(EventLoop& loop, Fd inotify, std::vector<fs::path> paths, Duration quiet, Callback on_change,
                     Reporter reporter)
    : inotify_(std::move(inotify)),
      paths_(std::move(paths)),
      quiet_(quiet),
      on_change_(std::move(on_change)),
      reporter_(std::move(reporter)),
      timer_(loop, [this] { settle(); }),
      reader_(loop, inotify_.get(), [this] { read_events(); }) {}

// Adding a watch again keeps it, so no event is lost while the set is rebuilt.
Result<> PathWatch::arm() {
  const auto before = std::exchange(interests_, {});
  reached_.clear();
  for (const fs::path& path : paths_) {
    TRY(watch_name(fs::absolute(path)));
    TRY(watch_content(fs::absolute(path)));
  }
  for (const auto& [descriptor, interest] : before) {
    if (!interests_.contains(descriptor)) ::inotify_rm_watch(inotify_.get(), descriptor);
  }
  return {};
}

// Null if there is no such folder.
Result<PathWatch::Interest*> PathWatch::watch_folder(const fs::path& folder) {
  constexpr std::uint32_t changes = IN_CLOSE_WRITE | IN_CREATE | IN_DELETE | IN_MOVE | IN_MOVE_SELF | IN_ONLYDIR;
  const int descriptor = ::inotify_add_watch(inotify_.get(), folder.c_str(), changes);
  if (descriptor < 0 && (errno == ENOENT || errno == ENOTDIR || errno == ELOOP)) return nullptr;
  if (descriptor < 0) return inotify_failure(folder);
  interests_[descriptor].folder = folder;
  return &interests_[descriptor];
}

// Every folder on the way is watched from the top down, so one that appears or is replaced is noticed.
Result<> PathWatch::watch_name(const fs::path& path) {
  fs::path folder = "/";
  for (const fs::path& name : path.relative_path()) {
    Interest* interest = TRY(watch_folder(folder));
    if (interest == nullptr) break;
    folder /= name;
    (folder == path ? interest->names : interest->ways).insert(name);
  }
  struct stat status {};
  reached_[path] = ::stat(path.c_str(), &status) == 0 ? status.st_ino : 0;
  return {};
}

Result<> PathWatch::watch_content(const fs::path& path) {
  std::error_code not_a_link;
  if (const fs::path target = fs::read_symlink(path, not_a_link); !not_a_link) {
    TRY(watch_name(path.parent_path() / target));
  }
  Interest* interest = TRY(watch_folder(path));
  // The second test ends a loop of links.
  if (interest == nullptr || std::exchange(interest->everything, true)) return {};
  for (const std::string& name : list_directory(path).value_or(Strings{})) TRY(watch_content(path / name));
  return {};
}

PathWatch::News PathWatch::news_in(const inotify_event& event) const {
  if ((event.mask & IN_Q_OVERFLOW) != 0) return News::content_changed;
  const auto found = interests_.find(event.wd);
  if (found == interests_.end()) return News::none;
  if (event.len == 0) return News::content_changed;  // The folder itself has moved or gone.
  const Interest& interest = found->second;
  if (!interest.everything && !interest.names.contains(event.name)) {
    return interest.ways.contains(event.name) ? News::way_changed : News::none;
  }
  // A new plain file is still being written, and its close will follow. Links and folders get no such event.
  struct stat status {};
  const bool is_unfinished = (event.mask & IN_CREATE) != 0 &&
                             ::lstat((interest.folder / event.name).c_str(), &status) == 0 && S_ISREG(status.st_mode) &&
                             status.st_nlink == 1;
  return is_unfinished ? News::none : News::content_changed;
}

void PathWatch::read_events() {
  alignas(inotify_event) std::array<char, 16 * kib> buffer;
  const ssize_t size = ::read(inotify_.get(), buffer.data(), buffer.size());
  for (ssize_t offset = 0; offset < size;) {
    const auto& event = *reinterpret_cast<const inotify_event*>(buffer.data() + offset);
    if (const News news = news_in(event); news != News::none) {
      news_ = std::max(news_, news);
      timer_.start(quiet_);
    }
    offset += static_cast<ssize_t>(sizeof event + event.len);
  }
}

void PathWatch::settle() {
  const auto reached_before = reached_;
  if (const auto armed = arm(); !armed) reporter_.warning(event::none, armed.error());
  if (std::exchange(news_, News::none) == News::way_changed && reached_ == reached_before) return;
  const Callback on_change = on_change_;  // It may destroy this watch.
  on_change();
}

}  // namespace podstage
