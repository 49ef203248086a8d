#include "base/watch.h"

#include <fstream>

#include "base/files.h"
#include "support/checks.h"
#include "support/scratch.h"

namespace podstage::test {
namespace {

class Watched {
 public:
  explicit Watched(const fs::path& path)
      : watch_(must(PathWatch::start(loop_, {path}, std::chrono::milliseconds(20), [this] { ++calls_; }, {}))) {}

  // How often the watch calls back for what has happened so far. The kernel has queued those events already.
  int calls() {
    constexpr std::uint64_t beyond_quiet_microseconds = 100'000;
    while (sd_event_run(loop_.get(), beyond_quiet_microseconds) > 0) {
    }
    return std::exchange(calls_, 0);
  }

 private:
  int calls_ = 0;
  EventLoop loop_;
  std::unique_ptr<PathWatch> watch_;
};

}  // namespace

TEST_CASE("A watch follows a folder that appears later", "[watch]") {
  const ScratchDir dir;
  Watched watched(dir / "etc/config.d");
  dir.write("unrelated", "");
  CHECK(watched.calls() == 0);
  dir.write("etc/config.d/a.yaml", "");
  CHECK(watched.calls() == 1);
  dir.write("etc/config.d/a.yaml", "again");
  CHECK(watched.calls() == 1);
  fs::remove_all(dir / "etc");
  CHECK(watched.calls() == 1);
}

TEST_CASE("A folder above the watched path is no news until it holds that path", "[watch]") {
  const ScratchDir dir;
  Watched watched(dir / "etc/containerd/config.tmpl");
  dir.write("etc/containerd/config.toml", "");
  CHECK(watched.calls() == 0);
  dir.write("etc/containerd/config.tmpl", "");
  CHECK(watched.calls() == 1);
}

TEST_CASE("A watch outlives an editor's rename", "[watch]") {
  const ScratchDir dir;
  dir.write("config.yaml", "");
  Watched watched(dir / "config.yaml");
  for (const char* content : {"one", "two"}) {
    dir.write(".config.yaml.swp", content);
    fs::rename(dir / ".config.yaml.swp", dir / "config.yaml");
    CHECK(watched.calls() == 1);
  }
}

TEST_CASE("A watch waits until a file's writer has finished", "[watch]") {
  const ScratchDir dir;
  Watched watched(dir.path());
  std::ofstream copy(dir / "images.tar");
  copy << "half" << std::flush;
  CHECK(watched.calls() == 0);
  copy.close();
  CHECK(watched.calls() == 1);
}

TEST_CASE("A watch sees through a link", "[watch]") {
  const ScratchDir dir;
  dir.write("store/config.yaml", "");
  fs::create_symlink("store/config.yaml", dir / "config.yaml");
  Watched watched(dir / "config.yaml");
  dir.write("store/config.yaml", "changed");
  CHECK(watched.calls() == 1);
}

TEST_CASE("A change that is lost to an overflow of the queue still counts", "[watch]") {
  const ScratchDir dir;
  Watched watched(dir / "config.yaml");
  const auto queue = parse_integer<int>(trim(must(read_file("/proc/sys/fs/inotify/max_queued_events"))));
  // Two names in turn, as the kernel merges equal events.
  for (int event = 0; event <= queue.value_or(0); ++event) {
    std::ofstream(dir / (event % 2 == 0 ? "even" : "odd")).close();
  }
  dir.write("config.yaml", "");
  CHECK(watched.calls() == 1);
}

}  // namespace podstage::test
