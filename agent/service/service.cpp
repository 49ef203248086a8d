#include "service/service.h"

#include <malloc.h>

#include "base/lock.h"
#include "cluster/tasks.h"
#include "join/joiner.h"
#include "reconcile/apply/reconciler.h"
#include "service/control.h"
#include "service/health_watch.h"
#include "service/job_queue.h"
#include "service/narrator.h"
#include "service/retry.h"
#include "service/watches.h"

namespace podstage {
namespace {

Result<ControlAnswer> answer_of(const PassOutcome& outcome) {
  return outcome.result().map([&](const std::string& summary) { return ControlAnswer{summary, outcome.changed}; });
}

// A start that finds either of these is not the operator's, and so goes on with the last applied settings.
const fs::path running_marker = run_directory / "running";  // Left by a crash.
const fs::path resume_marker = run_directory / "resume";    // Put there by a package upgrade.
constexpr std::string_view ready_mark = "ready\n";          // In the first, once the node is up.

std::string headline(const StoredState& stored) {
  if (!stored.current) return "nothing is applied";
  const NodeSpec& spec = stored.current->spec;
  return fmt::format("{} {}, {}, generation {}", name_of(spec.merged.role), spec.host.node_name,
                     spec.release.version.text(), stored.current->number);
}

ServiceEvent event_after_start(const PassOutcome& outcome) {
  switch (outcome.kind) {
    case PassOutcome::Kind::done: return ServiceEvent::pass_succeeded;
    case PassOutcome::Kind::needs_credentials: return ServiceEvent::pass_needs_credentials;
    case PassOutcome::Kind::nothing_applied: return ServiceEvent::nothing_applied;
    default: return ServiceEvent::pass_failed;
  }
}

// All methods run on the loop, but for the lambdas that are given to the job queue. states.cpp says which runs when.
class Service {
 public:
  Service(InputSources sources, const Peers& peers, ServiceOptions options)
      : sources_(std::move(sources)), peers_(peers), options_(std::move(options)) {}

  Result<ServiceState> run(const std::stop_token& stop) {
    const Root& root = sources_.root;
    const auto control =
        TRY(ControlSocket::listen(loop_, root, [this](const ControlRequest& request, const Reply& reply) {
          request_ = {request, reply};
          handle(ServiceEvent::request_arrived);
        }));
    const bool resumes = path_exists(root / running_marker) || path_exists(root / resume_marker);
    if (resumes) {
      TRY(write_file(root / running_marker, ""));
      options_.output.info(event::none, "resuming with the last applied settings, after a crash or a package upgrade");
    }
    TRY(remove_path(root / resume_marker));
    state_ = resumes ? ServiceState::resuming : ServiceState::starting;
    files_are_wanted_ = !resumes;
    act(resumes ? ServiceAction::resume : ServiceAction::apply_files);
    TRY(loop_.run(stop));
    TRY(remove_path(root / running_marker));
    return state_;
  }

 private:
  using Duty = JobQueue::Duty;
  using Reply = ControlSocket::Reply;
  using OnOutcome = std::function<void(const PassOutcome&)>;

  void handle(ServiceEvent event) {
    if (event == ServiceEvent::pass_failed) files_are_wanted_ = false;
    if (event == ServiceEvent::credentials_changed && sources_.role == Role::agent) joiner_.wake();
    const Transition row = transition(state_, event);
    state_ = row.next;
    options_.on_transition(row);
    act(row.action);
  }

  void act(ServiceAction action) {
    switch (action) {
      case ServiceAction::none: return;
      case ServiceAction::apply_files: return bring_up(Trigger::start, &Reconciler::apply_files);
      case ServiceAction::apply_last: return bring_up(Trigger::start, &Reconciler::apply_last);
      case ServiceAction::resume: return bring_up(Trigger::resume, &Reconciler::apply_last);
      case ServiceAction::retry_later:
        return options_.supervised ? start_retry_.failed() : handle(ServiceEvent::nobody_supervises);
      case ServiceAction::announce_ready: return announce_ready();
      case ServiceAction::check_files: return check_files();
      case ServiceAction::finish_applying:
        return add_pass(Duty::auto_apply, Trigger::auto_apply, &Reconciler::apply_files);
      case ServiceAction::renew: return renew();
      case ServiceAction::update_cluster: return update_cluster();
      case ServiceAction::import_images: return reconciler_.stager().again();
      case ServiceAction::add_runtimes: return add_runtimes();
      case ServiceAction::serve_request: return serve_request();
      case ServiceAction::quit: return loop_.quit();
    }
  }

  void add_pass(
      Duty duty, Trigger trigger, const Pass& pass, const OnOutcome& on_outcome = [](const PassOutcome&) {}) {
    const RolloutMode with_units = state_ == ServiceState::ready ? RolloutMode::live : RolloutMode::boot;
    const RolloutMode mode = peers_.systemd != nullptr ? with_units : RolloutMode::files_only;
    jobs_.add(duty, [=, this](const std::stop_token& stop) -> Callback {
      const auto ran = catching([&]() -> Result<PassOutcome> {
        if (stop.stop_requested()) return interrupted();
        return pass(reconciler_, {trigger, mode, stop});
      });
      return [=, this, outcome = ran ? *ran : failed_pass(PassOutcome::Kind::failed, ran.error())] {
        if (trigger == Trigger::request) narrator_.begin_request();
        for (const Notice& notice : outcome.notices()) narrator_.tell(notice);
        narrator_.show(Narrator::Part::pass, {});
        step_ = {};
        on_outcome(stop.stop_requested() ? failed_pass(PassOutcome::Kind::interrupted,
                                                       {.problem = "a later request has replaced this one"})
                                         : outcome);
        state_ == ServiceState::ready ? check_files() : health_.refresh(HealthWatch::Mode::silent);
      };
    });
  }

  // Until the node is up a pass may wait for ever, so a newer one takes its place.
  void bring_up(Trigger trigger, const Pass& pass, const Reply& reply = {}) {
    jobs_.cancel(Duty::start);
    // First, so that the pass misses no edit of the files that it reads.
    jobs_.add(Duty::survey, [this](const std::stop_token&) -> Callback {
      return [this, inputs = catching([&] { return gather_inputs(sources_); })] { follow(inputs); };
    });
    add_pass(Duty::start, trigger, pass, [this, reply](const PassOutcome& outcome) {
      if (reply) reply(answer_of(outcome));
      if (outcome.kind == PassOutcome::Kind::interrupted) return;
      if (outcome.kind != PassOutcome::Kind::done && outcome.kind != PassOutcome::Kind::nothing_applied) {
        narrator_.show(Narrator::Part::node, {"waiting: " + describe(outcome.errors.front())});
      }
      handle(event_after_start(outcome));
    });
  }

  void follow(const Result<Inputs>& inputs) {
    if (!inputs) return;
    options_.on_settings(inputs->config.settings);
    watches_.follow_inputs(input_paths(sources_, *inputs));
  }

  void serve_request() {
    const auto [request, reply] = std::exchange(request_, {});
    const Pass pass = [request = request](Reconciler& reconciler, PassContext context) {
      context.ignores_quorum = request.ignores_quorum;
      if (request.kind == ControlRequest::Kind::renew) {
        context.trigger = Trigger::upkeep;
        return reconciler.apply_last(context);
      }
      return request.kind == ControlRequest::Kind::reload ? reconciler.apply_files(context)
                                                          : reconciler.roll_back(request.generation, context);
    };
    files_are_wanted_ = request.kind == ControlRequest::Kind::reload;
    if (files_are_wanted_) joiner_.refresh();
    if (state_ != ServiceState::ready) return bring_up(Trigger::request, pass, reply);
    jobs_.cancel(Duty::renewal);  // It may wait minutes for a pod that this request repairs, and it has its retry.
    if (step_ == step::AwaitTurn::kind) {  // That has no limit, and has changed nothing yet.
      for (const Duty duty : {Duty::request, Duty::auto_apply}) jobs_.cancel(duty);
    }
    add_pass(Duty::request, Trigger::request, pass,
             [reply = reply](const PassOutcome& outcome) { reply(answer_of(outcome)); });
  }

  void announce_ready() {
    start_retry_.succeeded();
    watches_.schedule_renewal();
    jobs_.add(Duty::survey, [this](const std::stop_token&) -> Callback {
      const Result<> marked = write_file(sources_.root / running_marker, ready_mark);
      const StoredState stored = Store::last_used(sources_.root).read().value_or(StoredState{});
      return [this, marked, node = headline(stored), generation = stored.state.current] {
        if (!marked) options_.output.warning(event::none, marked.error());
        options_.output.info(event::node_ready, fmt::format("ready after {}: {}", since_start_.text(), node),
                             {.generation = generation});
        options_.on_ready();
        narrator_.show(Narrator::Part::node, {node});
      };
    });
    add_runtimes();  // containerd may have restarted while nobody listened.
  }

  void renew() {
    if (jobs_.is_waiting(Duty::renewal)) return;
    add_pass(Duty::renewal, Trigger::upkeep, &Reconciler::apply_last, [this](const PassOutcome& outcome) {
      outcome.succeeded() ? renewal_retry_.succeeded() : renewal_retry_.failed();
    });
  }

  // What has changed may be a certificate, or may have come with one.
  void update_cluster() {
    cluster_.wake();
    if (state_ == ServiceState::ready) renew();
  }

  void add_runtimes() {
    if (jobs_.is_waiting(Duty::runtimes)) return;
    add_pass(Duty::runtimes, Trigger::upkeep, &Reconciler::add_new_runtimes, [this](const PassOutcome& outcome) {
      outcome.kind == PassOutcome::Kind::failed ? runtimes_retry_.failed() : runtimes_retry_.succeeded();
    });
  }

  // Says what the files would change, without changing anything.
  void check_files() {
    if (jobs_.is_waiting(Duty::check)) return;
    jobs_.add(Duty::check, [this](const std::stop_token&) -> Callback {
      const Result<Inputs> inputs = catching([&] { return gather_inputs(sources_); });
      const auto check = catching([&] {
        return inputs.map([&](const Inputs& read) {
          return FileCheck{headline(read.stored), read.merged, config_status_of(peers_, sources_, read)};
        });
      });
      ::malloc_trim(0);  // The service may be idle for days after this.
      return [=, this] {
        follow(inputs);
        health_.refresh(HealthWatch::Mode::telling);
        if (!check)
          return narrator_.tell(
              {Notice::Level::error, event::pass_failed, check.error(), {}, Notice::Repeat::once_per_request});
        if (check->status.kind != ConfigStatus::Kind::applied) files_are_wanted_ = false;
        if (!narrator_.files_checked(*check)) return;
        if (inputs->config.settings.auto_apply)
          return add_pass(Duty::auto_apply, Trigger::auto_apply, &Reconciler::apply_files);
        options_.output.info(event::config_pending, fmt::format("{}; apply it with `systemctl reload podstage-{}`",
                                                                describe(check->status), name_of(*sources_.role)));
      };
    });
  }

  // The cluster's settings belong to the start or the reload that has asked for them. Later ones wait for a reload.
  void join_attempted(const Result<JoinChange>& outcome) {
    narrator_.show(Narrator::Part::join, {outcome ? "" : outcome.error().problem});
    if (std::exchange(files_are_wanted_, false) && outcome == JoinChange::settings)
      handle(ServiceEvent::cluster_settings_changed);
    if (outcome == JoinChange::membership) return handle(ServiceEvent::credentials_changed);
    if (outcome && *outcome != JoinChange::nothing) watches_.look_at_credentials();
  }

  void reach(const milestone::NodeChosen& chosen) {
    watches_.follow_node(*chosen.node);
    joiner_.follow(chosen.node->config);
  }
  void reach(const milestone::ChangeBegins& /*change*/) { health_.fall_silent(); }
  void reach(const milestone::InForce& in_force) { cluster_.follow(in_force.config); }
  void reach(const milestone::StepBegins& step) {
    step_ = step.kind;
    options_.output.debug("step: " + step.text);
    narrator_.show(Narrator::Part::pass, {step.text});
  }
  void reach(const milestone::RollbackBegins& rollback) {
    narrator_.show(Narrator::Part::node, {fmt::format("rolling back to generation {}", rollback.generation)});
  }
  void reach(const milestone::GenerationApplied& applied) {
    options_.output.info(event::generation_applied, applied.summary, {.generation = applied.number});
  }
  void reach(const milestone::ImagePassEnded& ended) {
    watches_.image_pass_ended(ended.outcome);
    narrator_.image_pass_ended(ended.outcome);
  }

  // For other threads: what they have to say goes through the loop.
  Reporter reporter_for(Narrator::Part part) {
    return {[this](const Notice& notice) { loop_.post([this, notice] { narrator_.tell(notice); }); },
            [this, part](const Progress& progress) {
              loop_.post([this, part, progress] { narrator_.show(part, progress); });
            }};
  }

  PassListener listener() {
    return {reporter_for(Narrator::Part::pass), reporter_for(Narrator::Part::images), [this](Milestone milestone) {
              loop_.post([this, milestone = std::move(milestone)] {
                std::visit([this](const auto& each) { reach(each); }, milestone);
              });
            }};
  }

  const InputSources sources_;
  const Peers peers_;
  const ServiceOptions options_;
  Stopwatch since_start_;
  ServiceState state_ = ServiceState::starting;
  std::pair<ControlRequest, Reply> request_;  // The one behind request_arrived.

  std::string_view step_;          // The kind of the one that is running.
  bool files_are_wanted_ = false;  // The operator has just asked for them, and no edit has been found since.

  // In this order, so that each thread ends before what it uses.
  EventLoop loop_;
  Narrator narrator_{options_.output};
  Retry start_retry_{loop_, options_.first_retry, [this] { handle(ServiceEvent::retry_due); }};
  Retry renewal_retry_{loop_, options_.first_retry, [this] { handle(ServiceEvent::renewal_due); }};
  Retry runtimes_retry_{loop_, options_.first_retry, [this] { handle(ServiceEvent::containerd_started); }};
  Watches watches_{loop_, sources_.root, options_.output, [this](ServiceEvent event) { handle(event); }};
  ClusterTasks cluster_{sources_.root, peers_.api, peers_.etcd, reporter_for(Narrator::Part::pass)};
  Joiner joiner_{sources_.root, peers_, reporter_for(Narrator::Part::join), [this](const Result<JoinChange>& outcome) {
                   loop_.post([this, outcome] { join_attempted(outcome); });
                 }};
  HealthWatch health_{sources_, peers_, options_.health_interval, reporter_for(Narrator::Part::health)};
  Reconciler reconciler_{sources_, peers_, listener()};
  JobQueue jobs_{loop_};
};

}  // namespace

Result<ServiceState> run_service(const InputSources& sources, const Peers& peers, ServiceOptions options,
                                 const std::stop_token& stop) {
  const WriterLock lock = TRY(WriterLock::take(sources.root, name_of(*sources.role)));
  return Service(sources, peers, std::move(options)).run(stop);
}

std::optional<RolloutMode> mode_of_service(const Root& root) {
  if (!service_listens(root)) return std::nullopt;
  if (!root.is_host()) return RolloutMode::files_only;
  return read_file(root / running_marker) == ready_mark ? RolloutMode::live : RolloutMode::boot;
}

}  // namespace podstage
