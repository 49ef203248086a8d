#include "images/preload/preload.h"

#include <systemd/sd-daemon.h>

#include "base/lock.h"
#include "base/thread_pool.h"
#include "cli/load.h"
#include "images/folder/rke2_cache.h"
#include "images/preload/image_watch.h"
#include "images/preload/importer.h"
#include "log/log.h"
#include "node/preflight/rke2.h"
#include "peers/containerd/client.h"
#include "peers/systemd/units.h"

namespace podstage {
namespace {

constexpr Option watch_option{.name = "--watch",
                              .help = "Keep running: import new files, and restore lost images and pins"};

// Makes passes with the settings as they are then, as RKE2 may be upgraded while podstage watches.
class Preloader {
 public:
  explicit Preloader(const Invocation& invocation) : invocation_(invocation), watching_(invocation.has(watch_option)) {}

  Result<PreloadReport> pass(const decltype(PreloadJob::on_interim)& on_interim, const std::function<bool()>& take_due,
                             const std::stop_token& stop) {
    const Inputs inputs = TRY(load_inputs(invocation_));
    const NodeConfig& config = inputs.config;
    const Registries registries = TRY(read_registries(invocation_.root, config.settings.private_registry));
    PreloadJob job{.root = invocation_.root,
                   .config = config,
                   .registries = registries,
                   .needed = needed_images(config),
                   .keep = inputs.stored.images_in_use(),
                   .keep_rke2_cache = watching_,
                   .reporter = logger(),
                   .on_interim = on_interim,
                   .take_due = take_due};
    job.on_runtime = [&](const fs::path&) { return provide_containerd(job, stop); };
    return preload(job, stop);
  }

 private:
  // Whether a unit starts containerd, or may do so at any moment.
  Result<bool> must_wait() const {
    if (!invocation_.root.is_host()) return false;
    return watching_ || TRY(find_rke2_units(invocation_.root)).supervisor_active() || TRY(is_active(containerd_unit));
  }

  Result<> provide_containerd(const PreloadJob& job, const std::stop_token& stop) {
    const fs::path socket = job.root / job.config.runtime_socket();
    if (Containerd::connect(socket, stop)) return {};
    if (!TRY(must_wait())) return importer_.reach_containerd(job, ContainerdSource::as_needed, stop);
    logger().info(event::waiting, fmt::format("waiting for the containerd at {}", socket));
    logger().progress({"waiting for containerd"});
    const Duration wait_for_start = watching_ ? Duration::max() : std::chrono::seconds(55);
    TRY(Containerd::connect(socket, stop, {.wait_for_start = wait_for_start}));
    return {};
  }

  const Invocation& invocation_;
  bool watching_;
  ContainerdImporter importer_;
};

std::string preload_summary(const PreloadReport& report) {
  const std::string failures = report.fine() ? "" : ", " + counted(report.failures.size(), "failure");
  return fmt::format("{} pinned{}", counted(report.images, "image"), failures);
}

// A pass whenever one is due, one at a time.
class PreloadWatch {
 public:
  explicit PreloadWatch(const Invocation& invocation) : invocation_(invocation), preloader_(invocation) {}

  Result<> run(const NodeConfig& config) {
    const ScopeGuard end([&] { ended_.request_stop(); });
    image_watch_ =
        TRY(ImageWatch::start(loop_, invocation_.root, config, {.on_due = [this] { request_pass(); }}, logger()));
    sd_notify(0, "READY=1");
    request_pass();
    return loop_.run(invocation_.stop);
  }

 private:
  void request_pass() {
    if (queued_.exchange(true)) return;
    passes_.add([this] {
      queued_ = false;
      const auto tell = [this](const Result<PreloadReport>& outcome) {
        loop_.post([this, outcome] { passed(outcome); });
      };
      const auto take_due = [this] { return queued_.exchange(false); };
      tell(catching([&] { return preloader_.pass(tell, take_due, ended_.get_token()); }));
    });
  }

  void passed(const Result<PreloadReport>& outcome) {
    image_watch_->passed(outcome);
    if (outcome) {
      teller_.tell(*outcome);
    } else if (last_ || last_.error() != outcome.error()) {
      logger().error(event::pass_failed, outcome.error());
    }
    logger().progress({outcome ? preload_summary(*outcome) : outcome.error().problem});
    last_ = outcome;
  }

  const Invocation& invocation_;
  Preloader preloader_;
  EventLoop loop_;
  std::unique_ptr<ImageWatch> image_watch_;
  ReportTeller teller_{logger()};
  Result<PreloadReport> last_;
  std::stop_source ended_;
  std::atomic<bool> queued_ = false;
  ThreadPool passes_{1};
};

Result<ExitStatus> run_preload(const Invocation& invocation) {
  const NodeConfig config = TRY(load_inputs(invocation)).config;
  const bool watching = invocation.has(watch_option);
  const WriterLock lock = TRY(WriterLock::take(invocation.root, watching ? "preload --watch" : "preload"));
  if (watching) {
    TRY(PreloadWatch(invocation).run(config));
    // At the next boot, RKE2 may look for the cache before the watcher is back.
    if (invocation.root.is_host() && TRY(resumes_after_boot("podstage-preload-watch.service"))) return ExitStatus::fine;
    TRY(remove_rke2_cache(invocation.root, config.layout()));
    return ExitStatus::fine;
  }
  Preloader preloader(invocation);
  ReportTeller teller(logger());
  const auto never_due = [] { return false; };
  const PreloadReport report =
      TRY(preloader.pass(std::bind_front(&ReportTeller::tell, &teller), never_due, invocation.stop));
  teller.tell(report);
  fmt::print("{}\n", preload_summary(report));
  return report.fine() ? ExitStatus::fine : ExitStatus::failed;
}

}  // namespace

Commands preload_commands() {
  return {{.name = "preload",
           .summary = "Unpack the runtime and import the images only: beside RKE2, or into a machine image",
           .example = "--release v1.34.10+rke2r1",
           .options = {watch_option},
           .run = run_preload}};
}

}  // namespace podstage
