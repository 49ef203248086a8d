#include "config/settings/labels.h"

#include <re2/re2.h>

#include "base/text.h"

namespace podstage {

std::vector<Label> parse_labels(std::string_view text) {
  std::vector<Label> labels;
  for (const std::string& piece : split(text, ',')) {
    const auto [name, value] = cut(piece, '=').value_or(std::pair{std::string_view(piece), ""});
    if (!trim(name).empty()) labels.push_back({std::string(trim(name)), std::string(trim(value))});
  }
  return labels;
}

Result<> check_label_syntax(const Label& label) {
  static const RE2 word(R"([A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?)");
  static const RE2 domain(R"([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*)");
  constexpr std::string_view rule = "up to 63 letters, digits, `-`, `_` and `.`, with a letter or digit at each end";
  const auto [prefix, name] =
      cut(label.name, '/').value_or(std::pair{std::string_view("a"), std::string_view(label.name)});
  if (prefix.size() > 253 || !RE2::FullMatch(std::string(prefix), domain) || !RE2::FullMatch(std::string(name), word)) {
    return fail(fmt::format("the name {:?} is not valid", label.name),
                fmt::format("use {}; a domain in lower case and a `/` may stand before them", rule));
  }
  if (label.value.empty() || RE2::FullMatch(label.value, word)) return {};
  return fail(fmt::format("the value {:?} of {} is not valid", label.value, label.name), fmt::format("use {}", rule));
}

Result<> check_node_label(const Label& label) {
  static const RE2 reserved(R"(([^/]*\.)?(kubernetes|k8s)\.io/.*)");
  static const RE2 allowed(R"(([^/]*\.)?(node|kubelet)\.kubernetes\.io/.*|kubernetes\.io/(hostname|arch|os))"
                           R"(|beta\.kubernetes\.io/(arch|os|instance-type))"
                           R"(|(topology|failure-domain\.beta)\.kubernetes\.io/(region|zone))");
  TRY(check_label_syntax(label));
  if (!RE2::FullMatch(label.name, reserved) || RE2::FullMatch(label.name, allowed)) return {};
  return fail(fmt::format("a node may not give itself the label {}", label.name), "set it with `kubectl label node`");
}

}  // namespace podstage
