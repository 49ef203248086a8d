#include <iconv.h>
#include <re2/re2.h>
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/parser.h>

#include <algorithm>
#include <map>
#include <set>
#include <sstream>

#include "base/crypto.h"
#include "base/text.h"
#include "base/utf8.h"
#include "base/yaml/yaml.h"

namespace podstage {
namespace {

// The only way out of yaml-cpp's parser is an exception.
struct YamlRefusal {
  int line;
  std::string problem;
  std::string remedy;
};

// yaml-cpp decodes the escapes \N and \_ to Latin-1. All else in the text is known to be UTF-8.
std::string with_whole_characters(std::string_view text) {
  std::string whole;
  while (!text.empty()) {
    const std::size_t length = std::max<std::size_t>(utf8_length(text), 1);
    if (utf8_length(text) == 0) whole += '\xC2';
    whole += text.substr(0, length);
    text.remove_prefix(length);
  }
  return whole;
}

// Builds the tree from the parser's events, so that aliases are counted before they are copied.
class YamlBuilder final : public YAML::EventHandler {
 public:
  explicit YamlBuilder(const YamlLimits& limits) : limits_(limits) {}

  std::vector<YamlNode> documents;

  void OnDocumentStart(const YAML::Mark& mark) override {
    // At a stray comma the parser would report empty documents for ever.
    if (std::exchange(document_start_, mark.pos) == mark.pos) throw YAML::ParserException(mark, "unexpected character");
    anchors_.clear();
  }
  void OnDocumentEnd() override {}

  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override { add({.line = mark.line + 1}, anchor); }

  void OnScalar(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                const std::string& text) override {
    const bool typed = tag == "?" || tag.ends_with(":int") || tag.ends_with(":bool") || tag.ends_with(":float");
    YamlNode node{.kind = YamlNode::Kind::scalar,
                  .line = mark.line + 1,
                  .text = tag == "?" ? text : with_whole_characters(text),
                  .plain = typed};
    if (tag.ends_with(":binary")) {
      std::erase_if(node.text, [](char letter) { return letter == ' ' || letter == '\n'; });
      const auto bytes = from_base64(node.text);
      if (!bytes) throw YamlRefusal{node.line, "a !!binary value is not base64"};
      node.text = *bytes;
    }
    add(std::move(node), anchor);
  }

  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    const auto found = anchors_.find(anchor);
    if (found == anchors_.end()) throw YamlRefusal{mark.line + 1, "an alias refers to itself", "write the value out"};
    charge_copy(found->second, mark.line + 1, open_.size());
    attach(found->second, YAML::NullAnchor);
  }

  void OnSequenceStart(const YAML::Mark& mark, const std::string&, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value) override {
    open({.kind = YamlNode::Kind::list, .line = mark.line + 1}, anchor);
  }
  void OnMapStart(const YAML::Mark& mark, const std::string&, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value) override {
    open({.kind = YamlNode::Kind::map, .line = mark.line + 1}, anchor);
  }
  void OnSequenceEnd() override { close(); }
  void OnMapEnd() override { close(); }

 private:
  struct Open {
    YamlNode node;
    YAML::anchor_t anchor;
    std::optional<YamlNode> key;
    std::vector<YamlNode> merges;
  };

  void charge(std::size_t bytes, int line, std::size_t depth) {
    const char* remedy = "check that this is the file you meant, or make it simpler";
    if (depth > limits_.depth) {
      throw YamlRefusal{line, fmt::format("nesting is deeper than the limit of {} levels", limits_.depth), remedy};
    }
    ++nodes_;
    bytes_ += bytes;
    if (nodes_ > limits_.nodes || bytes_ > limits_.bytes) {
      throw YamlRefusal{line,
                        fmt::format("the file exceeds the limit of {} values or {}, counting what aliases expand to",
                                    limits_.nodes, format_bytes(limits_.bytes)),
                        remedy};
    }
  }

  void charge_copy(const YamlNode& node, int line, std::size_t depth) {
    charge(node.text.size(), line, depth);
    for (const YamlNode& item : node.items) charge_copy(item, line, depth + 1);
    for (const YamlPair& pair : node.pairs) {
      charge(pair.key.size(), line, depth);
      charge_copy(pair.value, line, depth + 1);
    }
  }

  void open(YamlNode node, YAML::anchor_t anchor) {
    charge(0, node.line, open_.size() + 1);
    open_.push_back({.node = std::move(node), .anchor = anchor});
  }

  void close() {
    Open done = std::move(open_.back());
    open_.pop_back();
    if (!done.merges.empty()) merge_into(done.node, std::move(done.merges));
    attach(std::move(done.node), done.anchor);
  }

  // The map's own keys beat merged ones, and an earlier merged map beats a later one.
  static void merge_into(YamlNode& map, std::vector<YamlNode> sources) {
    std::set<std::string> taken;
    for (const YamlPair& pair : map.pairs) taken.insert(pair.key);
    std::vector<YamlPair> merged;
    for (YamlNode& source : sources) {
      if (source.kind != YamlNode::Kind::map) throw YamlRefusal{source.line, "`<<` takes a map or a list of maps"};
      const std::size_t first = merged.size();
      for (YamlPair& pair : source.pairs) {
        pair.merged = true;
        if (!taken.contains(pair.key)) merged.push_back(std::move(pair));
      }
      for (std::size_t i = first; i < merged.size(); ++i) taken.insert(merged[i].key);
    }
    map.pairs.insert(map.pairs.begin(), std::move_iterator(merged.begin()), std::move_iterator(merged.end()));
  }

  void add(YamlNode node, YAML::anchor_t anchor) {
    charge(node.text.size(), node.line, open_.size());
    attach(std::move(node), anchor);
  }

  void attach(YamlNode node, YAML::anchor_t anchor) {
    if (anchor != YAML::NullAnchor) {
      charge_copy(node, node.line, 0);
      anchors_[anchor] = node;
    }
    if (open_.empty()) {
      if (node.kind != YamlNode::Kind::null) documents.push_back(std::move(node));
      return;
    }
    Open& parent = open_.back();
    if (parent.node.kind == YamlNode::Kind::list) {
      parent.node.items.push_back(std::move(node));
    } else if (!parent.key) {
      if (node.kind == YamlNode::Kind::list || node.kind == YamlNode::Kind::map) {
        throw YamlRefusal{node.line, "a key is expected here, but this is a list or a map",
                          "quote text that starts with { or [, and fill in any {{ template }}"};
      }
      parent.key = std::move(node);
    } else {
      add_pair(parent, *std::exchange(parent.key, std::nullopt), std::move(node));
    }
  }

  static void add_pair(Open& map, YamlNode key, YamlNode value) {
    if (value.kind == YamlNode::Kind::null) value.line = key.line;  // The parser gives the next token's.
    if (!key.plain || key.text != "<<") {
      map.node.pairs.push_back({.key = std::move(key.text), .line = key.line, .value = std::move(value)});
    } else if (value.kind == YamlNode::Kind::list) {
      std::ranges::move(value.items, std::back_inserter(map.merges));
    } else {
      map.merges.push_back(std::move(value));
    }
  }

  YamlLimits limits_;
  std::size_t nodes_ = 0;
  std::size_t bytes_ = 0;
  int document_start_ = -1;
  std::vector<Open> open_;
  std::map<YAML::anchor_t, YamlNode> anchors_;
};

std::string from_utf16(std::string text) {
  std::string converted(text.size() * 2, '\0');
  char* in = text.data();
  char* out = converted.data();
  std::size_t in_left = text.size();
  std::size_t out_left = converted.size();
  iconv_t converter = ::iconv_open("UTF-8", "UTF-16");
  ::iconv(converter, &in, &in_left, &out, &out_left);
  ::iconv_close(converter);
  if (in_left > 0) throw YamlRefusal{0, "the file is not valid UTF-16", "save it as UTF-8"};
  converted.resize(converted.size() - out_left);
  return converted;
}

// yaml-cpp passes on any bytes, and its scanner holds a whole [...] or {...} in memory before the first event.
void check_yaml_text(const Strings& lines, const YamlLimits& limits) {
  std::size_t separators = 0;
  int number = 0;
  for (const std::string& line : lines) {
    ++number;
    const auto is_control = [](unsigned char byte) { return byte < ' ' && byte != '\t'; };
    if (!is_utf8(line) || std::ranges::any_of(line, is_control)) {
      throw YamlRefusal{number, "this line is not UTF-8 text, or holds a control character", "save the file as UTF-8"};
    }
    separators += std::ranges::count_if(line, [](char letter) { return contains("[]{},", {&letter, 1}); });
    if (separators > limits.nodes) {
      throw YamlRefusal{number, fmt::format("size or nesting exceeds the limit of {} values", limits.nodes),
                        "check that this is the file you meant, or make it simpler"};
    }
  }
}

// Slips of typing and pasting, over which the parser may stumble only lines later.
std::optional<Error> find_slip(const Strings& lines, const std::string& name) {
  struct Cause {
    RE2 pattern;
    const char* problem;
    const char* remedy;
  };
  static const std::array<Cause, 5> causes{{
      {"^ *```", "this is a Markdown code fence", "remove it, and the one that closes it"},
      {R"(^ *(-|[\w.+-]+:)?\x{A0})", "this line has a no-break space (U+00A0) in place of a space",
       "type a plain space"},
      {R"(^\s*(//|/\*))", "neither YAML nor JSON has such comments", "start a comment with #"},
      {R"(^ *[a-z][\w-]*\+?:[^\s/])", "this key has no space after its colon", "write `key: value`"},
      {R"(^ *[\w+-]+: +[\w:.=-]*: *$)", "this value ends in a colon", "put it in quotes"},

  }};
  for (int line = 1; line <= std::ssize(lines); ++line) {
    for (const auto& [pattern, problem, remedy] : causes) {
      if (RE2::PartialMatch(lines[line - 1], pattern)) return Error{Origin{name, line}, problem, remedy};
    }
  }
  return std::nullopt;
}

Error syntax_error(const YAML::Exception& error, const Strings& lines, const std::string& name) {
  const int line = std::clamp(error.mark.line + 1, 1, std::max(1, static_cast<int>(lines.size())));
  Error result{.origin = Origin{name, line},
               .problem = "not valid YAML: " + error.msg.substr(0, error.msg.find(':')),  // The rest quotes the text.
               .remedy = "check the indentation, quotes and brackets of this line and the one before it"};
  if (error.msg == YAML::ErrorMsg::DOC_IN_SCALAR) {
    result.problem = "not valid YAML: a quote is never closed";
    result.remedy = "close the quote, on this line or an earlier one";
  } else if (error.msg.starts_with(YAML::ErrorMsg::UNKNOWN_ANCHOR) || error.msg == YAML::ErrorMsg::UNKNOWN_TOKEN) {
    result.remedy = "if the value starts with *, @, ` or %, put it in quotes";
  } else if (!lines.empty() && lines[line - 1].find('\t') < lines[line - 1].find_first_not_of(" \t")) {
    result.remedy = "indent with spaces, not tabs";
  }
  return result;
}

}  // namespace

const YamlNode* YamlNode::find(std::string_view key) const {
  const auto pair = std::find_if(pairs.rbegin(), pairs.rend(), [&](const YamlPair& each) { return each.key == key; });
  return pair == pairs.rend() ? nullptr : &pair->value;
}

Result<std::vector<YamlNode>> parse_yaml(std::string_view text, const std::string& name, const YamlLimits& limits) {
  if (text.size() > limits.bytes) {
    return fail_at({name}, fmt::format("the file is larger than the limit of {}", format_bytes(limits.bytes)),
                   "check that this is the file you meant, or make it smaller");
  }
  Strings lines;
  try {
    const bool utf16 = text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF");
    std::string utf8 = utf16 ? from_utf16(std::string(text)) : std::string(text);
    if (!contains(utf8, "\n")) std::ranges::replace(utf8, '\r', '\n');
    lines = split_lines(utf8);
    for (std::string& line : lines) std::erase(line, '\r');
    check_yaml_text(lines, limits);
    // Without the end marker, yaml-cpp takes a quote that is never closed, and all after it, for a string.
    std::istringstream stream(join(lines, "\n") + "\n...\n");
    YAML::Parser parser(stream);
    YamlBuilder builder(limits);
    while (parser.HandleNextDocument(builder)) {
    }
    return std::move(builder.documents);
  } catch (const YamlRefusal& refusal) {
    return fail_at({name, refusal.line}, refusal.problem, refusal.remedy);
  } catch (const YAML::Exception& error) {
    return fail(find_slip(lines, name).value_or(syntax_error(error, lines, name)));
  }
}

}  // namespace podstage
