#pragma once

#include <sys/inotify.h>

#include <map>
#include <set>

#include "base/event_loop.h"
#include "base/report.h"

namespace podstage {

// Calls back when a file, or anything below a folder, has been written and closed, renamed or removed.
// The paths need not exist, and may be or hold links. A burst gives one call, once it has been quiet for a while.
class PathWatch {
 public:
  [[nodiscard]] static Result<std::unique_ptr<PathWatch>> start(EventLoop& loop, std::vector<fs::path> paths,
                                                                Duration quiet, Callback on_change, Reporter reporter);
  PathWatch(EventLoop& loop, Fd inotify, std::vector<fs::path> paths, Duration quiet, Callback on_change,
            Reporter reporter);

 private:
  // What matters in one folder: all of it, or some names.
  struct Interest {
    fs::path folder;
    bool everything = false;
    std::set<std::string> names;
    std::set<std::string> ways;  // Folders above a watched path.
  };
  enum class News { none, way_changed, content_changed };

  [[nodiscard]] Result<> arm();
  [[nodiscard]] Result<Interest*> watch_folder(const fs::path& folder);
  [[nodiscard]] Result<> watch_name(const fs::path& path);
  [[nodiscard]] Result<> watch_content(const fs::path& path);
  [[nodiscard]] News news_in(const inotify_event& event) const;
  void read_events();
  void settle();

  Fd inotify_;
  std::vector<fs::path> paths_;
  Duration quiet_;
  Callback on_change_;
  Reporter reporter_;
  std::map<int, Interest> interests_;  // By watch descriptor.
  std::map<fs::path, ino_t> reached_;  // What each path and each link led to; 0 for nothing.
  News news_ = News::none;
  Timer timer_;
  ReadWatch reader_;
};

}  // namespace podstage
