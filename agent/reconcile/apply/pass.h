#pragma once

#include "images/preload/stager.h"
#include "reconcile/inputs/peers.h"
#include "reconcile/plan/plan.h"

// What goes into a pass, and what comes out of it.
namespace podstage {

enum class Trigger {
  start,       // The service starts. An input that was rolled back is not tried again.
  request,     // The operator runs reload, rollback or apply.
  auto_apply,  // A file has changed. As at a start, but drift is left alone.
  resume,      // The service starts after a crash or a package upgrade.
  upkeep,      // The node is up, and a certificate is due or the host has a new container runtime.
};

struct PassContext {
  Trigger trigger = Trigger::request;
  RolloutMode mode = RolloutMode::files_only;
  std::stop_token stop;
  bool ignores_quorum = false;
};

// What a pass tells while it runs.
namespace milestone {

// Its files and images are the ones to watch from now on.
struct NodeChosen {
  std::shared_ptr<const DesiredNode> node;
};
// From here on, the pass may restart programs, and tells by itself if they fail.
struct ChangeBegins {};
struct StepBegins {
  std::string text;
  std::string_view kind;
};
struct RollbackBegins {
  int generation = 0;  // The one to go back to.
};
struct GenerationApplied {
  int number = 0;
  std::string summary;
};
// What the cluster may be told. A change that can still be rolled back is not in force.
struct InForce {
  NodeConfig config;
};
// From the stager's thread, also between passes.
struct ImagePassEnded {
  Result<PreloadReport> outcome;
};

}  // namespace milestone

using Milestone =
    std::variant<milestone::NodeChosen, milestone::ChangeBegins, milestone::StepBegins, milestone::RollbackBegins,
                 milestone::GenerationApplied, milestone::InForce, milestone::ImagePassEnded>;

// Where those values go. Each is called from the pass's thread or the stager's, and calls nothing of theirs.
struct PassListener {
  Reporter pass;
  Reporter images;
  std::function<void(Milestone)> reached = [](const Milestone&) {};
};

// What the parts of one pass share.
struct PassTools {
  const InputSources& sources;
  const Peers& peers;
  const PassListener& listener;
  ImageStager& stager;
  PassContext context;
  EtcdSteps::Turn& turn;  // Kept through a rollback too.

  [[nodiscard]] const Root& root() const { return sources.root; }
  [[nodiscard]] const Reporter& reporter() const { return listener.pass; }
};

struct PassOutcome {
  enum class Kind {
    done,
    needs_credentials,  // All is ready but the kubelet and the pods of a node that has yet to join.
    nothing_applied,    // There is no generation to go on with.
    invalid,
    held,  // These very settings were rolled back before.
    refused,
    failed,
    unhealthy,  // A component did not come up, and the change was not rolled back.
    rolled_back,
    interrupted,
  };

  Kind kind = Kind::done;
  std::string summary;        // A line for the operator, if it has succeeded.
  std::vector<Error> errors;  // The first is the main one.
  JournalFields fields;
  bool changed = false;

  [[nodiscard]] bool succeeded() const { return kind == Kind::done || kind == Kind::needs_credentials; }
  [[nodiscard]] Result<std::string> result() const {
    return succeeded() ? Result<std::string>(summary) : fail(errors.front());
  }
  // What the top logs of it.
  [[nodiscard]] Notices notices() const;
};

// An error that comes from a stop request gives `interrupted`, whatever `kind` says.
[[nodiscard]] PassOutcome failed_pass(PassOutcome::Kind kind, Error error, JournalFields fields = {});

}  // namespace podstage
