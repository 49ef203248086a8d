#include "base/lock.h"
#include "cli/load.h"
#include "cli/one_pass.h"

namespace podstage {
namespace {

Result<ExitStatus> apply_once(const Invocation& invocation) {
  TRY(load_inputs(invocation));  // A fault in the files leaves no trace, not even the lock's folder.
  return run_one_pass(invocation, "apply", &Reconciler::apply_files);
}

}  // namespace

Result<ExitStatus> run_one_pass(const Invocation& invocation, std::string_view command,
                                const std::function<Result<std::string>(Reconciler&, const Occasion&)>& pass) {
  const WriterLock lock = TRY(WriterLock::take(invocation.root, command));
  Reconciler reconciler(request_of(invocation), units_are_running(invocation.root), {});
  const auto outcome = pass(reconciler, {.stop = invocation.stop});
  if (invocation.stop.stop_requested()) return interrupted();
  if (!outcome) return ExitStatus::failed;
  const PreloadReport images = TRY(reconciler.stager().wait_for_pass(invocation.stop));
  log::status("");
  log_report(images);
  reconciler.wait_for_cluster();
  fmt::print("{}\n", *outcome);
  return images.fine() ? ExitStatus::fine : ExitStatus::failed;
}

Commands apply_commands() {
  return {{.name = "apply", .summary = "Make one whole pass, then exit", .run = apply_once}};
}

}  // namespace podstage
