#include "node/template/template.h"

#include "base/text.h"
#include "node/template/functions.h"
#include "node/template/syntax.h"

namespace podstage::go {
namespace {

// Roughly in bytes that are copied. Loops in loops would otherwise run for ever.
constexpr std::size_t most_work = 64 * most_bytes;
constexpr std::size_t work_of_a_step = 64;

std::size_t weight(const Json& value) {
  std::size_t total = work_of_a_step + (value.is_string() ? value.get_ref<const std::string&>().size() : 0);
  if (value.is_structured()) {
    for (const Json& item : value) total += weight(item);
  }
  return total;
}

class Run {
 public:
  Run(const Json& data, const std::map<std::string, std::string>& parts)
      : parts_(parts), variables_{{"$", data}, {".", data}} {}

  Result<Output> all(const Nodes& nodes, const std::string& file) {
    if (const auto done = run(nodes); !done) {
      return fail_at({file, line_}, done.error().problem,
                     done.error().remedy.empty() ? "correct the template" : done.error().remedy);
    }
    return std::move(output_);
  }

 private:
  using Variables = std::vector<std::pair<std::string, Json>>;  // The innermost last.

  Result<> spend(std::size_t work) {
    work_ += work;
    if (work_ > most_work) return fail("the template does too much work", "use fewer loops in loops");
    return {};
  }

  Result<Json*> variable(const std::string& name) {
    TRY(spend(variables_.size()));
    const auto found =
        std::find_if(variables_.rbegin(), variables_.rend(), [&](auto& one) { return one.first == name; });
    if (found == variables_.rend()) return fail(fmt::format("the variable {} is not defined here", name));
    return &found->second;
  }

  Result<> set(const Pipeline& pipeline, const std::string& name, Json value) {
    if (pipeline.declares) variables_.emplace_back(name, nullptr);
    *TRY(variable(name)) = std::move(value);
    return {};
  }

  Result<Json> value_of(const Operand& operand) {
    Json value = operand.literal;
    if (operand.kind == Operand::Kind::variable) value = *TRY(variable(operand.name));
    if (operand.kind == Operand::Kind::group) value = TRY(value_of(operand.group));
    if (operand.kind == Operand::Kind::function) value = TRY(value_of(Command{operand}, std::nullopt));
    TRY(spend(weight(value)));
    for (const std::string& name : operand.fields) value = TRY(field_of(value, name));
    return value;
  }

  // What is `piped` in is the last argument.
  Result<Json> value_of(const Command& command, std::optional<Json> piped) {
    const std::string& name = command.front().name;
    if (command.front().kind != Operand::Kind::function) {
      if (command.size() > 1 || piped) return fail("only a function can take values");
      return value_of(command.front());
    }
    const bool is_logical = name == "and" || name == "or";
    std::vector<Json> arguments;
    for (std::size_t at = 1; at < command.size(); ++at) {
      arguments.push_back(TRY(value_of(command[at])));
      if (is_logical && is_true(arguments.back()) == (name == "or")) return arguments.back();
    }
    if (piped) arguments.push_back(std::move(*piped));
    if (is_logical && arguments.empty()) return fail(fmt::format("{} needs a value", name));
    Json result = is_logical ? arguments.back() : TRY(call(name, arguments));
    TRY(spend(weight(result)));
    return result;
  }

  Result<Json> value_of(const Pipeline& pipeline) {
    std::optional<Json> value;
    for (const Command& command : pipeline.commands) value = TRY(value_of(command, std::move(value)));
    return value.value_or(nullptr);
  }

  Result<> write(std::string_view text, bool is_literal) {
    if (output_.text.size() + text.size() > most_bytes) {
      return fail(fmt::format("the template gives more than the limit of {}", format_bytes(most_bytes)));
    }
    int line = line_;
    for (const char letter : text) {
      if (output_.text.empty() || output_.text.back() == '\n') output_.lines.push_back(line);
      output_.text += letter;
      if (letter == '\n' && is_literal) ++line;
    }
    return {};
  }

  Result<> run_range(const Node& node, const Json& value) {
    const Json* items = collection(value);
    if (items == nullptr) return fail("range needs a list or a map");
    const Strings& names = node.pipeline.variables;
    const std::size_t outer = variables_.size();
    std::size_t position = 0;
    for (auto item = items->begin(); item != items->end(); ++item, ++position) {
      TRY(spend(weight(*item)));
      if (names.size() == 2) TRY(set(node.pipeline, names[0], items->is_array() ? Json(position) : Json(item.key())));
      if (!names.empty()) TRY(set(node.pipeline, names.back(), *item));
      variables_.emplace_back(".", *item);
      TRY(run(node.body));
      variables_.resize(outer);
    }
    return {};
  }

  Result<> run(const Node& node) {
    using enum Node::Kind;
    line_ = node.line;
    TRY(spend(work_of_a_step));
    if (node.kind == text) return write(node.text, /*is_literal=*/true);
    if (node.kind == include) {
      const auto part = parts_.find(node.text);
      if (part == parts_.end()) return fail(fmt::format("there is no template {:?}", node.text));
      return write(part->second, /*is_literal=*/false);
    }
    const Json value = TRY(value_of(node.pipeline));
    if (node.kind == range && is_true(value)) return run_range(node, value);
    const std::size_t outer = variables_.size();
    for (const std::string& name : node.pipeline.variables) TRY(set(node.pipeline, name, value));
    if (node.kind == print) {
      return node.pipeline.variables.empty() ? write(TRY(printed(value)), /*is_literal=*/false) : Result<>{};
    }
    if (node.kind == with && is_true(value)) variables_.emplace_back(".", value);
    TRY(run(is_true(value) ? node.body : node.otherwise));
    variables_.resize(outer);
    return {};
  }

  Result<> run(const Nodes& nodes) {
    for (const Node& node : nodes) TRY(run(node));
    return {};
  }

  const std::map<std::string, std::string>& parts_;
  Variables variables_;
  Output output_;
  int line_ = 0;
  std::size_t work_ = 0;
};

}  // namespace

Result<Output> run_template(std::string_view text, const std::string& file, const Json& data,
                            const std::map<std::string, std::string>& parts) {
  return Run(data, parts).all(TRY(parse_template(text, file)), file);
}

}  // namespace podstage::go
