#include <algorithm>

#include "base/json.h"
#include "base/text.h"
#include "base/utf8.h"
#include "base/yaml/yaml.h"

// yaml-cpp's emitter leaves `true`, `0644` and `on` unquoted, and Kubernetes then retypes them.
namespace podstage {
namespace {

// Errs towards quotes, so that no version of YAML reads the text as a number, a date or anything but itself.
bool can_be_plain(const std::string& text) {
  const auto is_word = [](char letter) {
    return (letter >= 'a' && letter <= 'z') || (letter >= 'A' && letter <= 'Z') || (letter >= '/' && letter <= '9');
  };
  const auto is_safe = [&](char letter) {
    return is_word(letter) || std::string_view("-_.=,:+*@?").find(letter) != std::string_view::npos;
  };
  const std::size_t start = text.starts_with("--") ? 2 : 0;
  return text.size() > start && is_word(text[start]) && std::ranges::all_of(text, is_safe) && !text.ends_with(':') &&
         text.find_first_not_of("0123456789_:.+-eETtZ") != std::string::npos &&
         (text.size() != 4 || to_lower(text) != "null") &&
         !(text.starts_with('0') && contains("xXoObB", text.substr(1, 1))) &&
         yaml_to_json({.kind = YamlNode::Kind::scalar, .text = text, .plain = true}).is_string();
}

std::string yaml_string(const std::string& text) {
  if (can_be_plain(text)) return text;
  std::string quoted = "\"";
  for (std::string_view rest = text; !rest.empty();) {
    const std::size_t length = utf8_length(rest);
    const std::string_view character = length > 0 ? rest.substr(0, length) : "\uFFFD";
    const char32_t code = code_point(character);
    if (code == '"' || code == '\\') {
      quoted += {'\\', character[0]};
    } else if (code == '\n') {
      quoted += "\\n";
    } else if (code < ' ' || (code >= 0x7f && code <= 0xa0) || code == 0x2028 || code == 0x2029 || code == 0xfeff ||
               code == 0xfffe || code == 0xffff) {
      quoted += fmt::format("\\u{:04x}", static_cast<unsigned>(code));
    } else {
      quoted += character;
    }
    rest.remove_prefix(std::max<std::size_t>(length, 1));
  }
  return quoted + '"';
}

bool needs_block(const Json& value) { return value.is_structured() && !value.empty(); }

// The first line continues the current one; the others start at `indent`.
void write_yaml(std::string& out, const Json& value, std::size_t indent) {
  if (!needs_block(value)) {
    out += value.is_string() ? yaml_string(value.get_ref<const std::string&>()) : value.dump();
    out += '\n';
    return;
  }
  bool first = true;
  for (const auto& [key, child] : value.items()) {
    if (!std::exchange(first, false)) out.append(indent, ' ');
    std::size_t child_indent = indent + 2;
    if (value.is_array()) {
      out += "- ";
    } else if (needs_block(child)) {
      if (child.is_array()) child_indent = indent;
      out += yaml_string(key) + ":\n" + std::string(child_indent, ' ');
    } else {
      out += yaml_string(key) + ": ";
    }
    write_yaml(out, child, child_indent);
  }
}

}  // namespace

std::string to_yaml(const Json& value) {
  std::string text;
  write_yaml(text, value, 0);
  return text;
}

}  // namespace podstage
