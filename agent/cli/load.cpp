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

Result<NodeConfig> load_etcd_server(const Invocation& invocation) {
  const Inputs inputs = TRY(load_inputs(invocation));
  TRY(inputs.store.require_readable());
  if (inputs.config.runs(Component::etcd)) return inputs.config;
  return fail("this node does not run etcd", "run the command on a server that does");
}

Result<bool> wants_json(const Invocation& invocation) {
  const std::string format = invocation.has(output_option) ? invocation.value(output_option) : "text";
  if (format == "json" || format == "text" || format == "table") return format == "json" || invocation.has(json_option);
  return fail_at({"--output"}, fmt::format("{:?} is not a format", format), "write text or json");
}

}  // namespace podstage
