// The items of *-arg lists on which a program would exit.
#include <re2/re2.h>

#include "base/text.h"
#include "base/yaml/yaml.h"
#include "config/host/review.h"
#include "config/settings/labels.h"
#include "config/settings/quantities.h"

namespace podstage {
namespace {

std::optional<std::int64_t> go_integer(std::string_view text) {
  std::string digits(text);
  std::erase(digits, '_');
  return parse_prefixed_integer(digits);
}

template <char separator>
bool is_pairs(std::string_view text) {
  return std::ranges::all_of(split(text, ','), [](auto& pair) { return pair.empty() || has_item(pair, separator); });
}

struct ValueType {
  std::string_view name;
  std::string_view looks;
  bool (*fits)(std::string_view text);
};

using Text = std::string_view;
constexpr std::array value_types{
    ValueType{"bool", "true or false", [](Text text) { return parse_go_bool(text).has_value(); }},
    ValueType{"int", "a whole number", [](Text text) { return go_integer(text).has_value(); }},
    ValueType{"int32", "a whole number up to 2147483647",
              [](Text text) { return std::in_range<std::int32_t>(go_integer(text).value_or(INT64_MAX)); }},
    ValueType{"level", "a number such as 2",
              [](Text text) { return parse_integer<std::int32_t>(text).value_or(-1) >= 0; }},
    ValueType{"uint", "a whole number from 0 up", [](Text text) { return go_integer(text).value_or(-1) >= 0; }},
    ValueType{"float", "a number",
              [](Text text) {
                static const RE2 number(R"([-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?)");
                return RE2::FullMatch(std::string(text), number);
              }},
    ValueType{"duration", "a duration with a unit, such as 90s or 24h",
              [](Text text) { return parse_go_duration(text).has_value(); }},
    ValueType{"quantity", "a quantity, such as 512Mi",
              [](Text text) { return parse_quantity(text.substr(text.starts_with('-') ? 1 : 0)).has_value(); }},
    ValueType{"ip", "an IP address", [](Text text) { return text.empty() || parse_address(trim(text)).has_value(); }},
    ValueType{"pairs", "a list such as cpu=1,memory=1Gi", is_pairs<'='>},
    ValueType{"thresholds", "a list such as memory.available<1Gi,nodefs.available<5%", is_pairs<'<'>},
};

bool is_quoted(std::string_view text, char quote) {
  return text.size() > 1 && text.starts_with(quote) && text.ends_with(quote);
}

// RKE2 takes klog's old flags out of kubelet-arg, and two of the API server's out of its list.
bool is_consumed(std::string_view program, std::string_view flag) {
  if (program == "kubelet") return is_old_logging_flag(flag);
  return program == "kube-apiserver" && (flag == "advertise-port" || flag == "basic-auth-file");
}

class FlagReview {
 public:
  FlagReview(std::string_view program, int minor, Diagnostics& found)
      : program_(program), flags_(program, "flag", minor), found_(found) {}

  void take(const Argument& argument) {
    const std::string name = join(split(argument.name, '_'), "-");  // As the programs do.
    const KnownName* flag = flags_.find(name);
    if (is_consumed(program_, name) || (flag == nullptr && !flags_.is_complete())) return;
    if (flag == nullptr) {
      return warn(found_, argument.origin,
                  fmt::format("{}: {} 1.{} has no flag {:?}, and will not start", argument.key, program_,
                              flags_.minor(), argument.name),
                  remedy_for_unknown(flags_, name, found_));
    }
    const std::string& value = argument.value;
    // The kubelet may expand the former, and the latter has its warning as several items in one.
    if (contains(value, "$(") || contains(value, " -")) return;
    const auto wanted = misfit(flag->type, value);
    // A list is read as CSV, which has double quotes.
    if (is_quoted(value, '\'') || (is_quoted(value, '"') && flag->type != "list")) {
      warn(found_, argument.origin,
           fmt::format("{}: the quotes around the value of {} are part of that value{}", argument.key, name,
                       wanted ? fmt::format(", so {} will not start", program_) : ""),
           "remove them; if YAML needs quotes, put them around the whole item");
    } else if (wanted) {
      refuse(argument,
             {.problem = fmt::format("the value of {} is not {}", name, *wanted), .remedy = "correct the value"});
    } else if (name == "feature-gates") {
      take_gates(argument);
    } else if (name.ends_with("able-admission-plugins")) {
      take_plugins(argument);
    } else if (name == "node-labels") {
      for (const Label& label : parse_labels(value)) refuse_if(argument, check_node_label(label));
    }
  }

 private:
  void refuse(const Argument& argument, const Error& error) {
    warn(found_, argument.origin, fmt::format("{}: {}, so {} will not start", argument.key, error.problem, program_),
         error.remedy);
  }
  void refuse_if(const Argument& argument, const Result<>& checked) {
    if (!checked) refuse(argument, checked.error());
  }

  void take_gates(const Argument& argument) {
    if (!gates_) gates_.emplace("kubernetes", "gate", flags_.minor());
    for (const std::string& pair : split(argument.value, ',')) {
      auto [name, value] = cut(pair, '=').value_or(std::pair{std::string_view(pair), ""});
      name = trim(name);
      if (name.starts_with("kube:")) name.remove_prefix(5);
      if (!pair.empty()) refuse_if(argument, check_gate(*gates_, name, trim(value), found_));
    }
  }

  void take_plugins(const Argument& argument) {
    if (!plugins_) plugins_.emplace(program_, "plugin", flags_.minor());
    if (!plugins_->is_complete() || argument.value.empty() || is_quoted(argument.value, '"')) return;
    for (const std::string& name : split(argument.value, ',')) {
      if (plugins_->find(name) != nullptr) continue;
      refuse(argument, {.problem = fmt::format("Kubernetes 1.{} has no admission plugin {:?}", flags_.minor(), name),
                        .remedy = remedy_for_unknown(*plugins_, name, found_)});
    }
  }

  std::string_view program_;
  ProgramNames flags_;
  std::optional<ProgramNames> gates_;
  std::optional<ProgramNames> plugins_;
  Diagnostics& found_;
};

void review_flags(const NodeConfig& config, std::string_view program, const Arguments& arguments, Diagnostics& found) {
  if (arguments.empty()) return;
  FlagReview review(program, config.release.version.minor, found);
  for (const Argument& argument : arguments) review.take(argument);
}

// These become keys of a file. A duration there may also be a number of nanoseconds.
void review_etcd_arguments(const NodeConfig& config, Diagnostics& found) {
  const Arguments& arguments = config.settings.of(Component::etcd).arguments;
  if (arguments.empty()) return;
  const ProgramNames fields = etcd_fields(config.image(Component::etcd));
  for (const Argument& argument : arguments) {
    const KnownName* field = fields.find(argument.name);
    if (field == nullptr && fields.is_complete()) {
      warn(found, argument.origin,
           fmt::format("etcd-arg: the configuration file of etcd 3.{} has no key {:?}, so this has no effect",
                       fields.minor(), argument.name),
           remedy_for_unknown(fields, argument.name, found));
    }
    if (field == nullptr || (field->type == "duration" && go_integer(argument.value))) continue;
    if (const auto wanted = misfit(field->type, argument.value)) {
      warn(found, argument.origin,
           fmt::format("etcd-arg: the value of {} is not {}, so etcd will not start", argument.name, *wanted),
           "correct the value");
    }
  }
}

}  // namespace

std::optional<std::string_view> misfit(std::string_view type, std::string_view text) {
  const auto* const found = std::ranges::find(value_types, type, &ValueType::name);
  return found != value_types.end() && !found->fits(text) ? std::optional{found->looks} : std::nullopt;
}

std::string remedy_for_unknown(const ProgramNames& known, std::string_view name, const Diagnostics& found) {
  if (const KnownName* other = known.find_in_any_version(name)) {
    const int major = known.minor() < 10 ? 3 : 1;  // etcd's, or Kubernetes'.
    return other->first > known.minor()
               ? fmt::format("remove it: version {}.{} is the first to have it", major, other->first)
               : fmt::format("remove it: version {}.{} was the last to have it", major, other->last);
  }
  constexpr std::size_t most_suggestions = 100;  // Each costs a search.
  const auto nearest = found.size() < most_suggestions ? nearest_word(name, known.names()) : std::nullopt;
  return nearest ? fmt::format("did you mean {}? If not, remove it", *nearest) : "remove it";
}

Result<> check_gate(const ProgramNames& gates, std::string_view name, std::string_view value,
                    const Diagnostics& found) {
  const auto is_on = parse_go_bool(value);
  if (!is_on)
    return fail(fmt::format("the feature gate {:?} is not true or false", name), "write Name=true or Name=false");
  if (!gates.is_complete()) return {};
  const KnownName* gate = gates.find(name);
  if (gate == nullptr) {
    return fail(fmt::format("Kubernetes 1.{} has no feature gate {:?}", gates.minor(), name),
                remedy_for_unknown(gates, name, found));
  }
  if (gate->type != fmt::to_string(!*is_on)) return {};
  return fail(fmt::format("in Kubernetes 1.{} the feature gate {} is always {}", gates.minor(), name, gate->type),
              "remove it");
}

void review_arguments(const NodeConfig& config, Diagnostics& found) {
  for (const Component component : config.components()) {
    review_flags(config, name_of(component), config.settings.of(component).arguments, found);
  }
  review_flags(config, "kubelet", config.settings.kubelet_arguments, found);
  if (config.runs(Component::etcd)) review_etcd_arguments(config, found);
}

}  // namespace podstage
