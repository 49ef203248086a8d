#include "images/preload/image_watch.h"

#include <sys/eventfd.h>

#include "peers/containerd/events.h"

namespace podstage {

Result<std::unique_ptr<ImageWatch>> ImageWatch::start(EventLoop& loop, const Root& root, const NodeConfig& config,
                                                      Callbacks callbacks, const Reporter& reporter) {
  auto watch = std::make_unique<ImageWatch>(loop, std::move(callbacks));
  watch->folder_ = TRY(PathWatch::start(loop, {root / config.layout().images()}, std::chrono::milliseconds(300),
                                        watch->callbacks_.on_due, reporter));
  watch->listener_ = std::jthread([self = watch.get(), socket = root / config.runtime_socket()](
                                      const std::stop_token& stop) { self->listen(socket, stop); });
  return watch;
}

ImageWatch::ImageWatch(EventLoop& loop, Callbacks callbacks)
    : callbacks_(std::move(callbacks)),
      retry_(loop, callbacks_.on_due),
      settle_(loop,
              [this] {
                settling_ = false;
                if (has_connected_.exchange(false)) callbacks_.on_containerd();
                callbacks_.on_due();
              }),
      news_(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)),
      news_watch_(loop, news_.get(), [this] { read_news(); }) {}

void ImageWatch::passed(const Result<PreloadReport>& outcome) {
  using namespace std::chrono_literals;
  failing_ = !outcome || outcome->worth_retrying;
  back_off_ = failing_ ? std::clamp<Duration>(2 * back_off_, 2s, 5min) : 0s;
  failing_ ? retry_.start(back_off_) : retry_.cancel();
}

void ImageWatch::listen(const fs::path& socket, const std::stop_token& stop) {
  const auto tell = [&] { ::eventfd_write(news_.get(), 1); };
  do {
    const auto containerd = Containerd::connect(socket, stop, {.wait_for_start = Duration::max()});
    if (!containerd) return;
    has_connected_ = true;
    tell();  // Anything may have happened while nobody listened.
    follow_image_losses(*containerd, [&](Loss loss) {
      // A pass that fails drops blobs itself, which must not start the next one at once.
      if (loss == Loss::image || !failing_) tell();
    });
  } while (pause_for(std::chrono::milliseconds(500), stop));
}

// Events come in bursts, such as one for each name of an image. A steady stream must not put the pass off.
void ImageWatch::read_news() {
  eventfd_t count = 0;
  ::eventfd_read(news_.get(), &count);
  if (!std::exchange(settling_, true)) settle_.start(std::chrono::milliseconds(300));
}

}  // namespace podstage
