#pragma once

#include <atomic>
#include <thread>

#include "base/watch.h"
#include "images/preload/preload.h"

namespace podstage {

// Says when another pass is due: a file in agent/images is complete or gone, an image was deleted or unpinned,
// containerd came back, or a failure is worth another try. Belongs to the loop's thread.
class ImageWatch {
 public:
  // Both run on the loop.
  struct Callbacks {
    Callback on_due;                 // If a pass is running then, another must follow it.
    Callback on_containerd = [] {};  // It has started, or has come back.
  };

  // containerd need not be up yet.
  [[nodiscard]] static Result<std::unique_ptr<ImageWatch>> start(EventLoop& loop, const Root& root,
                                                                 const NodeConfig& config, Callbacks callbacks,
                                                                 const Reporter& reporter);
  ImageWatch(EventLoop& loop, Callbacks callbacks);

  // Call after each pass: it sets the time of the next try, which grows from 2 seconds to 5 minutes.
  void passed(const Result<PreloadReport>& outcome);

 private:
  void listen(const fs::path& socket, const std::stop_token& stop);
  void read_news();

  Callbacks callbacks_;
  Duration back_off_{};
  bool settling_ = false;
  std::atomic<bool> failing_ = false;
  std::atomic<bool> has_connected_ = false;
  Timer retry_;
  Timer settle_;
  std::unique_ptr<PathWatch> folder_;
  Fd news_;  // The listener counts containerd's events here.
  ReadWatch news_watch_;
  std::jthread listener_;
};

}  // namespace podstage
