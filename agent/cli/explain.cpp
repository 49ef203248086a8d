#include "base/text.h"
#include "cli/load.h"
#include "cli/manual.h"
#include "cli/settings_report.h"
#include "node/pods/pod_arguments.h"

namespace podstage {
namespace {

constexpr Option key_argument{.name = "KEY", .value_name = "KEY", .help = "A key of config.yaml", .required = true};

// One value that some place gave the key, or one place that gave it none.
struct KeyStep {
  Origin origin;
  std::string_view action;  // "sets", "appends" or "unsets"
  std::string text;
  std::optional<Origin> replaced_by;
};

struct KeyEffect {
  std::string program;
  std::string argument;
  std::optional<Origin> origin;
};

std::vector<KeyStep> steps_of(const Invocation& invocation, const Key& key, const MergedConfig& merged) {
  const auto setting = merged.settings.find(key.name);
  if (setting == merged.settings.end()) return {};
  const auto& [in_force, history] = setting->second;
  std::vector<KeyStep> steps;
  std::size_t first_alive = 0;
  for (const auto& [origin, appends, values] : history) {
    // `key+` extends a list of a file or flag, but never a variable's.
    const bool extends =
        appends &&
        (values.empty() || (key.type == KeyType::list && !steps.empty() && !steps.back().origin.file.starts_with('$')));
    for (; !extends && first_alive < steps.size(); ++first_alive) steps[first_alive].replaced_by = origin;
    if (values.empty() && !appends) steps.push_back({origin, "unsets"});
    for (const Value& value : key.type == KeyType::list || values.empty() ? values : Values{values.back()}) {
      steps.push_back({value.origin, extends ? "appends" : "sets", shown_text(invocation, key.name, value.text)});
    }
  }
  // A variable shows through again where `[]` undid the files' value.
  if (!in_force.empty() && in_force.front().origin.file.starts_with('$')) steps.front().replaced_by.reset();
  return steps;
}

std::vector<KeyEffect> effects_of(const Invocation& invocation, const Key& key, const NodeConfig& config) {
  std::vector<KeyEffect> effects;
  const auto add = [&](std::string_view program, const Arguments& arguments, bool as_flags = true) {
    for (const Argument& argument : arguments) {
      if (argument.key != key.name) continue;
      const std::string flag = shown_text(invocation, key.name, argument.flag());
      effects.push_back({std::string(program), as_flags ? flag : flag.substr(2), argument.origin});
    }
  };
  for (const Component component : config.components()) add(name_of(component), pod_arguments(config, component));
  if (config.runs(Component::etcd)) add("etcd", config.settings.of(Component::etcd).arguments, /*as_flags=*/false);
  add("kubelet", config.settings.kubelet_arguments);
  return effects;
}

Json explanation_json(const Key& key, Json value, const std::vector<KeyStep>& steps,
                      const std::vector<KeyEffect>& effects) {
  Json report{{"key", key.name},          {"description", description_of(key)}, {"value", std::move(value)},
              {"history", Json::array()}, {"read_by", key.consumers()},         {"arguments", Json::array()}};
  for (const auto& [origin, action, text, replaced_by] : steps) {
    Json& step = report["history"].emplace_back(Json{{"origin", origin}, {"action", action}, {"value", text}});
    if (replaced_by) step["replaced_by"] = *replaced_by;
  }
  for (const auto& [program, argument, origin] : effects) {
    Json& effect = report["arguments"].emplace_back(Json{{"program", program}, {"argument", argument}});
    if (origin) effect["origin"] = *origin;
  }
  return report;
}

std::string explanation_text(const Key& key, const std::vector<KeyStep>& steps, const std::vector<KeyEffect>& effects) {
  std::vector<Strings> chain;
  for (const auto& [origin, action, text, replaced_by] : steps) {
    chain.push_back(
        {"", describe(origin), std::string(action), text, replaced_by ? "replaced by " + describe(*replaced_by) : ""});
  }
  std::vector<Strings> arguments;
  for (const KeyEffect& effect : effects) arguments.push_back({"", effect.program, effect.argument});
  return fmt::format(
      "{}: {}\n\n{}\n{}\n{}", key.name, description_of(key),
      chain.empty() ? "Nothing sets it.\n" : "Set by, from the weakest to the strongest:\n" + format_table(chain),
      key.feeds == feeds::nothing
          ? "It has no effect: only RKE2 does this job, so it is not done on a node that podstage owns."
          : "Read by: " + join(key.consumers(), ", "),
      arguments.empty() ? "" : "\nEnds up in:\n" + format_table(arguments));
}

ExitStatus refuse_unknown_key(const std::string& name) {
  std::vector<std::string_view> names;
  for (const Key& key : all_keys()) names.push_back(key.name);
  const auto nearest = nearest_word(name, names);
  logger().error(event::none, {.problem = fmt::format("unknown key {:?}", name),
                               .remedy = nearest ? fmt::format("did you mean {}?", *nearest)
                                                 : "`podstage server --help` lists the keys"});
  return ExitStatus::bad_usage;
}

Result<ExitStatus> explain_key(const Invocation& invocation) {
  const std::string& name = invocation.value(key_argument);
  const Key* key = find_key(name.substr(0, name.find_last_not_of('+') + 1));
  if (key == nullptr) return refuse_unknown_key(name);
  const Inputs inputs = TRY(load_inputs_unchecked(invocation));
  const auto steps = steps_of(invocation, *key, inputs.merged);
  const auto effects = effects_of(invocation, *key, inputs.config);
  const Json value = shown_values(invocation, *key, inputs.merged.values(key->name));
  fmt::print("{}", invocation.has(json_option) ? pretty_json(explanation_json(*key, value, steps, effects))
                                               : explanation_text(*key, steps, effects));
  // The chain helps to find a fault, but may lack what a broken file says.
  TRY(require_no_errors(inputs.diagnostics));
  return ExitStatus::fine;
}

}  // namespace

Commands explain_commands() {
  return {{.name = "config explain",
           .summary = "Show where one key is set, and which arguments it becomes",
           .example = "kubelet-arg",
           .options = {key_argument, secrets_option, json_option},
           .run = explain_key}};
}

}  // namespace podstage
