#include "cli/load.h"

#include "log/log.h"

namespace podstage {

InputSources request_of(const Invocation& invocation) {
  InputSources request{.root = invocation.root,
                       .config = invocation.config,
                       .flags = invocation.keys,
                       .environment = invocation.environment};
  if (invocation.role) request.role = *invocation.role == name_of(Role::agent) ? Role::agent : Role::server;
  return request;
}

Result<Inputs> load_inputs_unchecked(const Invocation& invocation) {
  Inputs inputs = TRY(gather_inputs(request_of(invocation)));
  show_debug(inputs.config.settings.debug);
  return inputs;
}

Result<Inputs> load_inputs(const Invocation& invocation) {
  Inputs inputs = TRY(load_inputs_unchecked(invocation));
  TRY(require_no_errors(inputs.diagnostics));
  return inputs;
}

}  // namespace podstage
