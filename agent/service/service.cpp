#include "service/service.h"

#include <malloc.h>
#include <systemd/sd-daemon.h>

#include "base/lock.h"
#include "node/pki/worker.h"
#include "reconcile/apply/reconciler.h"
#include "reconcile/preview/preview.h"
#include "service/control.h"
#include "service/job_queue.h"
#include "service/watches.h"

namespace podstage {
namespace {

// A start that finds either of these is not the operator's, and so goes on with the last applied settings.
const fs::path running_marker = run_directory / "running";  // Left by a crash.
const fs::path resume_marker = run_directory / "resume";    // Put there by a package upgrade.

constexpr std::chrono::seconds first_retry{2};
constexpr std::chrono::seconds longest_retry{60};

class Service {
 public:
  Service(InputSources request, bool supervised)
      : request_(std::move(request)),
        supervised_(supervised),
        retry_(loop_, [this] { ready_ ? keep_up() : boot(); }),
        watches_(loop_, request_.root,
                 {.on_inputs = [this] { ready_ ? check() : boot(); },
                  .on_manifests = [this] { check(); },
                  .on_upkeep = [this] { ready_ ? keep_up() : boot_if_credentials_came(); },
                  .on_images = [this] { ready_ || worker_.busy() ? reconciler_.stager().again() : boot(); }}),
        reconciler_(
            request_, /*live=*/request_.root.is_host(),
            {.on_image_pass = [this](const auto& pass) { loop_.post([this, pass] { image_pass_ended(pass); }); },
             .on_node = [this](const auto& node) { loop_.post([this, node] { watches_.follow_node(node); }); }}),
        worker_(loop_, [this] { check(); }) {}

  Result<bool> run(const std::stop_token& stop) {
    const Root& root = request_.root;
    const auto control = TRY(ControlSocket::listen(loop_, root, std::bind_front(&Service::answer, this)));
    const bool resuming = path_exists(root / running_marker) || path_exists(root / resume_marker);
    if (resuming) TRY(write_file(root / running_marker, ""));
    TRY(remove_path(root / resume_marker));

    follow_inputs();
    if (resuming && has_generation()) {
      resume();
    } else {
      boot();
    }
    TRY(loop_.run(stop));
    sd_notify(0, "STOPPING=1");
    TRY(remove_path(root / running_marker));
    return !gave_up_;
  }

 private:
  using Outcome = JobQueue::Outcome;
  using Pass = std::function<Outcome(const Occasion&)>;

  // Until the node is up, a pass may wait for ever, so a newer one takes its place.
  void submit(Asker asker, const Pass& pass, const ControlSocket::Reply& reply = {}) {
    const bool booting = !ready_;
    const int turn = ++turn_;
    if (booting) worker_.interrupt();
    retry_.cancel();
    worker_.add({.work = [=, this](const std::stop_token& stop) -> Outcome {
                   if (booting && turn != turn_) return fail("a later request has taken this one's place");
                   return pass({.asker = asker, .booting = booting, .stop = stop});
                 },
                 .done =
                     [=, this](const Outcome& outcome) {
                       if (reply) reply(outcome);
                       if (outcome) back_off_ = first_retry;
                       if (booting && outcome) become_ready();
                       if (!outcome && turn == turn_) recover(asker, outcome.error());
                     }});
  }

  void boot() {
    follow_inputs();
    submit(Asker::start, [this](const Occasion& occasion) {
      Outcome outcome = reconciler_.apply_files(occasion);
      if (outcome || occasion.stop.stop_requested() || !has_generation()) return outcome;
      return reconciler_.apply_last(occasion);
    });
  }

  void boot_if_credentials_came() {
    // The watch also fires when the pass itself makes the file's folder.
    const auto inputs = gather_inputs(request_);
    if (inputs && path_exists(request_.root / installed_credentials_path(inputs->config.layout()))) boot();
  }

  void resume() {
    log::info(event::none, "resuming with the last applied settings, after a crash or a package upgrade");
    keep_up();
  }

  void keep_up() { submit(Asker::background, std::bind_front(&Reconciler::apply_last, &reconciler_)); }

  void answer(const ControlRequest& request, const ControlSocket::Reply& reply) {
    submit(
        Asker::person,
        [this, request](const Occasion& occasion) {
          return request.kind == ControlRequest::Kind::reload ? reconciler_.apply_files(occasion)
                                                              : reconciler_.roll_back(request.generation, occasion);
        },
        reply);
  }

  // A change that failed is the operator's to repeat. A start or a renewal that failed is not.
  void recover(Asker asker, const Error& error) {
    if (ready_ && asker != Asker::background) return;
    if (!ready_ && !supervised_) {
      gave_up_ = true;
      return loop_.quit();
    }
    if (!ready_) log::status("waiting: " + describe(error));
    retry_.start(back_off_);
    back_off_ = std::min(2 * back_off_, longest_retry);
  }

  void become_ready() {
    if (std::exchange(ready_, true)) return;
    if (const auto marked = write_file(request_.root / running_marker, ""); !marked) {
      log::warning(event::none, marked.error());
    }
    const StoredState stored = Store::last_used(request_.root).read().value_or(StoredState{});
    const std::string node = stored.current ? headline(stored) : "podstage";
    log::info(event::node_ready, fmt::format("ready after {}: {}", since_start_.text(), node),
              {.generation = stored.state.current});
    sd_notify(0, "READY=1");
  }

  // Says what the files would change, without changing anything.
  void check() {
    if (!ready_ || worker_.busy()) return;
    const auto inputs = follow_inputs();
    if (!inputs) {
      reconciler_.complaints().error(event::pass_failed, inputs.error());
      return;
    }
    const ConfigStatus standing = config_status_of(*inputs);
    for (const Error& drift : standing.drift) {
      if (!has_item(drift_, drift)) log::warning(event::drift, drift);
    }
    drift_ = standing.drift;

    const std::string text = describe(standing);
    const bool settled = standing.kind == ConfigStatus::Kind::applied;
    log::status(fmt::format("{}{}", headline(inputs->stored), settled ? "" : "; " + text));
    // The values too, as the text may be the same for two edits of one key.
    const bool is_news = text != standing_ || !changed_keys(checked_, inputs->merged).empty();
    standing_ = text;
    checked_ = inputs->merged;
    if (is_news) react(standing, inputs->config.settings.auto_apply);
    ::malloc_trim(0);
  }

  void react(const ConfigStatus& standing, bool auto_apply) {
    if (standing.kind == ConfigStatus::Kind::applied) reconciler_.complaints().forget();
    if (standing.kind == ConfigStatus::Kind::rejected) {
      reconciler_.complaints().error(event::config_invalid, *standing.error);
    }
    if (standing.kind != ConfigStatus::Kind::pending) return;
    if (auto_apply) return submit(Asker::auto_apply, std::bind_front(&Reconciler::apply_files, &reconciler_));
    log::info(event::config_pending, fmt::format("{}; apply it with `systemctl reload podstage-{}`", describe(standing),
                                                 name_of(*request_.role)));
  }

  Result<Inputs> follow_inputs() {
    auto inputs = gather_inputs(request_);
    if (inputs) watches_.follow_inputs(input_paths(request_, *inputs));
    return inputs;
  }

  void image_pass_ended(const Result<PreloadReport>& outcome) {
    watches_.image_pass_ended(outcome);
    if (outcome) {
      log_report(*outcome, last_images_ ? &*last_images_ : nullptr);
      last_images_ = *outcome;
    } else {
      reconciler_.complaints().error(event::runtime_failed, outcome.error());
    }
    check();  // The pass has left its progress in STATUS=.
  }

  [[nodiscard]] bool has_generation() const {
    return Store::last_used(request_.root).read().value_or(StoredState{}).newest() != nullptr;
  }

  static std::string headline(const StoredState& stored) {
    if (!stored.current) return "nothing is applied";
    const NodeSpec& spec = stored.current->spec;
    return fmt::format("{} {}, {}, generation {}", name_of(spec.merged.role), spec.host.node_name,
                       spec.release.version.text(), stored.current->number);
  }

  InputSources request_;
  bool supervised_;
  Stopwatch since_start_;
  bool ready_ = false;
  bool gave_up_ = false;
  std::atomic<int> turn_ = 0;  // Counts the passes that were submitted.
  std::chrono::seconds back_off_ = first_retry;

  // What the journal has been told.
  std::string standing_;
  MergedConfig checked_;
  std::vector<Error> drift_;
  std::optional<PreloadReport> last_images_;

  // In this order, so that each thread ends before what it uses.
  EventLoop loop_;
  Timer retry_;
  Watches watches_;
  Reconciler reconciler_;
  JobQueue worker_;
};

}  // namespace

Result<bool> run_service(const InputSources& request, bool supervised, const std::stop_token& stop) {
  ::mallopt(M_ARENA_MAX, 1);  // malloc_trim() gives back the end of the first arena only.
  const WriterLock lock = TRY(WriterLock::take(request.root, name_of(*request.role)));
  return Service(request, supervised).run(stop);
}

}  // namespace podstage
