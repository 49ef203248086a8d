#include "node/template/syntax.h"

#include <re2/re2.h>

#include "base/text.h"
#include "node/template/functions.h"

namespace podstage::go {
namespace {

constexpr int most_levels = 50;

class Parser {
 public:
  Parser(std::string_view text, std::string file) : rest_(text), file_(std::move(file)) {}

  Result<Nodes> parse() {
    Block all = TRY(block(0));
    if (all.closer != Closer::file_end) return refuse("this `end` or `else` belongs to no `if`, `with` or `range`");
    return std::move(all.nodes);
  }

 private:
  enum class Closer { file_end, end, otherwise };
  struct Block {
    Nodes nodes;
    Closer closer = Closer::file_end;
  };

  [[nodiscard]] Failure refuse(std::string problem, std::string remedy = "correct the template") const {
    return fail_at({file_, line_}, std::move(problem), std::move(remedy));
  }

  std::string_view advance(std::size_t count) {
    const std::string_view passed = rest_.substr(0, count);
    line_ += static_cast<int>(std::ranges::count(passed, '\n'));
    rest_.remove_prefix(passed.size());
    return passed;
  }
  void skip_space() { advance(rest_.find_first_not_of(" \t\r\n")); }

  // Passes `pattern` if the text goes on with it.
  template <class... Groups>
  bool take(const RE2& pattern, Groups*... groups) {
    re2::StringPiece input(rest_.data(), rest_.size());
    if (!RE2::Consume(&input, pattern, groups...)) return false;
    advance(rest_.size() - input.size());
    return true;
  }

  Result<> close_action() {
    static const RE2 close(R"(\s*\}\}|\s+-\}\}\s*)");
    if (!take(close)) return refuse("the action does not end with }} here");
    return {};
  }

  // Up to and with the word `end` or `else`.
  Result<Block> block(int level) {
    static const RE2 open(R"(\{\{(?:-\s)?)");
    static const RE2 trimming(R"(\{\{-\s)");
    static const RE2 keyword(R"(\s*(if|with|range|else|end|template|define|block|break|continue)\b)");
    if (level > most_levels) return refuse(fmt::format("more than {} levels of actions", most_levels));
    Block block;
    while (!rest_.empty()) {
      Node text{.line = line_, .text = std::string(advance(rest_.find("{{")))};
      if (RE2::FullMatch(std::string(rest_.substr(0, 4)), trimming)) {
        text.text.erase(text.text.find_last_not_of(" \t\r\n") + 1);
      }
      block.nodes.push_back(std::move(text));
      if (!take(open)) break;
      if (rest_.starts_with("/*")) {
        const std::size_t end = rest_.find("*/", 2);
        if (end == std::string_view::npos) return refuse("the comment does not end with */");
        advance(end + 2);
        TRY(close_action());
        continue;
      }
      std::string word;
      take(keyword, &word);
      if (word == "end" || word == "else") {
        block.closer = word == "end" ? Closer::end : Closer::otherwise;
        break;
      }
      block.nodes.push_back(TRY(action(word, level)));
    }
    return block;
  }

  Result<Node> action(const std::string& word, int level) {
    using enum Node::Kind;
    if (has_item(Strings{"define", "block", "break", "continue"}, word)) {
      return refuse(fmt::format("podstage does not know `{}` in a template", word), "write the part out in its place");
    }
    static const std::map<std::string, Node::Kind> kinds{
        {"", print}, {"if", branch}, {"with", with}, {"range", range}, {"template", include}};
    Node node{.kind = kinds.at(word), .line = line_};
    node.pipeline = TRY(pipeline(level));
    TRY(close_action());
    if (node.pipeline.variables.size() > (node.kind == range ? 2 : 1)) return refuse("too many variables before :=");
    if (node.kind == include) {
      const Command& words = node.pipeline.commands.front();
      if (words.size() != 2 || !words[0].literal.is_string()) return refuse(R"(write {{ template "base" . }})");
      node.text = words[0].literal;
    }
    if (node.kind != print && node.kind != include) TRY(branches(node, word, level + 1));
    return node;
  }

  Result<> branches(Node& node, const std::string& word, int level) {
    static const RE2 chained(R"(\s*(if|with)\b)");
    Block last = TRY(block(level));
    node.body = std::move(last.nodes);
    if (last.closer == Closer::otherwise) {
      if (std::string next; take(chained, &next)) {  // It takes the one `end`.
        node.otherwise.push_back(TRY(action(next, level)));
        return {};
      }
      TRY(close_action());
      last = TRY(block(level));
      node.otherwise = std::move(last.nodes);
    }
    if (last.closer == Closer::end) return close_action();
    return fail_at({file_, node.line}, fmt::format("this `{}` has no `end`", word), "add {{ end }} where it ends");
  }

  Result<Pipeline> pipeline(int level) {
    static const RE2 assignment(R"(\s*(\$\w*)(?:\s*,\s*(\$\w*))?\s*(:?)=)");
    static const RE2 pipe(R"(\s*\|)");
    static const RE2 last(R"(\s*(?:[|)]|-?\}\}|$))");
    if (level > most_levels) return refuse(fmt::format("more than {} levels of brackets", most_levels));
    Pipeline pipeline;
    if (std::string first, second, colon; take(assignment, &first, &second, &colon)) {
      pipeline.variables = second.empty() ? Strings{first} : Strings{first, second};
      pipeline.declares = !colon.empty();
    }
    do {
      Command& command = pipeline.commands.emplace_back();
      for (re2::StringPiece ahead; ahead = {rest_.data(), rest_.size()}, !RE2::Consume(&ahead, last);) {
        command.push_back(TRY(operand(level)));
      }
      if (command.empty()) return refuse("a value is missing in the action");
    } while (take(pipe));
    return pipeline;
  }

  Result<Operand> operand(int level) {
    static const RE2 quoted(R"(("(?:[^"\\\n]|\\.)*"))");
    static const RE2 raw("`([^`]*)`");
    static const RE2 number(R"(([-+]?\d+)\b)");
    static const RE2 dollar_name(R"((\$\w*))");
    static const RE2 name(R"(([A-Za-z_]\w*))");
    static const RE2 field(R"(\.([A-Za-z_]\w*))");
    static const RE2 close(R"(\s*\))");
    using enum Operand::Kind;
    skip_space();
    Operand found;
    std::string text;
    if (take(quoted, &text)) {
      found.literal = Json::parse(text, nullptr, /*allow_exceptions=*/false);
      if (!found.literal.is_string()) return refuse("podstage cannot read an escape in this text", "put it in `...`");
    } else if (take(raw, &text)) {
      found.literal = text;
    } else if (std::int64_t value = 0; take(number, &value)) {
      found.literal = value;
    } else if (take(dollar_name, &found.name)) {
      found.kind = variable;
    } else if (take(name, &text)) {
      if (text == "true" || text == "false") found.literal = text == "true";
      if (text == "true" || text == "false" || text == "nil") return found;
      if (!has_item(function_names(), text)) {
        return refuse(fmt::format("the function `{}` is not known", text),
                      fmt::format("the functions are {}", join(function_names(), ", ")));
      }
      return Operand{.kind = function, .name = text};
    } else if (rest_.starts_with('(')) {
      advance(1);
      found.kind = group;
      found.group = TRY(pipeline(level + 1));
      if (!take(close)) return refuse("a closing bracket is missing");
    } else if (take(field, &text)) {
      found = {.kind = variable, .name = ".", .fields = {text}};
    } else if (rest_.starts_with('.')) {
      advance(1);
      return Operand{.kind = variable, .name = "."};
    } else {
      return refuse("podstage cannot read this action", "check its quotes, and that it ends with }}");
    }
    while (take(field, &text)) found.fields.push_back(text);
    return found;
  }

  std::string_view rest_;
  std::string file_;
  int line_ = 1;
};

}  // namespace

Result<Nodes> parse_template(std::string_view text, const std::string& file) { return Parser(text, file).parse(); }

}  // namespace podstage::go
