#include <re2/re2.h>

#include <cmath>

#include "base/json.h"
#include "base/text.h"
#include "base/yaml/yaml.h"
#include "config/settings/config_files.h"

namespace podstage {
namespace {

// RKE2 trims all of Unicode's white space, such as the no-break space that text from a web page brings.
std::string trimmed(std::string_view text) {
  static const RE2 edges(R"(^[\s\v\x{85}\p{Z}]+|[\s\v\x{85}\p{Z}]+$)");
  std::string result(trim(text));
  if (!result.empty() && ((result.front() | result.back()) & 0x80) != 0) RE2::GlobalReplace(&result, edges, "");
  return result;
}

std::string remedy_for_no_pair(std::string_view text) {
  return contains(text, "\u00A0") ? "replace the no-break space (U+00A0) with a plain one"
                                  : "write `key: value`, with a space after the colon";
}

// RKE2 gives a plain scalar its YAML type and prints it again, whatever the key's type.
std::string as_rke2_reads(const YamlNode& scalar) {
  const Json typed = yaml_to_json(scalar);
  if (typed.is_string()) return trimmed(scalar.text);
  if (!typed.is_number_float()) return typed.dump();
  const double size = std::abs(typed.get<double>());
  const auto style =
      size != 0 && (size < 1e-4 || size >= 1e6) ? std::chars_format::scientific : std::chars_format::fixed;
  std::array<char, 64> digits{};
  return {digits.data(), std::to_chars(digits.begin(), digits.end(), typed.get<double>(), style).ptr};
}

bool takes_name_and_value(const Key& key) {
  return key.name.ends_with("-arg") || key.name.ends_with("-extra-env") || key.name.starts_with("control-plane-") ||
         key.name == "node-label";
}

// Each costs a search, so a file that is all faults gets them for its first ones only.
constexpr std::size_t most_suggestions = 100;

bool is_k3s_key(std::string_view name) {
  constexpr std::array names{"cluster-init", "https-listen-port", "docker", "disable-helm-controller",
                             "disable-network-policy"};
  return name.starts_with("flannel-") || has_item(names, name);
}

std::string remedy_for_unknown_key(std::string_view name) {
  static const auto names = [] {
    std::vector<std::string_view> all;
    for (const Key& key : all_keys()) all.push_back(key.name);
    return all;
  }();
  if (is_k3s_key(name)) return "only K3s has this key; remove it";
  // K3s's names for two of the argument lists.
  if (name == "kube-controller-arg" || name == "kube-cloud-controller-arg") {
    return fmt::format("did you mean {}manager-arg?", name.substr(0, name.size() - 3));
  }
  if (const auto nearest = nearest_word(name, names)) return fmt::format("did you mean {}?", *nearest);
  return "remove it or, if it is a flag of a Kubernetes program, move it to that program's *-arg list";
}

class ConfigText {
 public:
  ConfigText(const std::string& file, Role role, ConfigFiles& into) : file_(file), role_(role), into_(into) {}

  void read_document(const YamlNode& document, bool is_first) {
    if (document.kind == YamlNode::Kind::list && document.items.empty()) return;
    if (document.kind != YamlNode::Kind::map) {
      report(Severity::error, document.line, "this is not a map of keys and values", remedy_for_no_pair(document.text));
      return;
    }
    if (document.find("apiVersion") != nullptr && document.find("kind") != nullptr) {
      if (into_.objects.empty() || into_.objects.back().file != file_) into_.objects.push_back({file_, document.line});
      for (const YamlPair& pair : document.pairs) {
        if (find_key(pair.key) != nullptr) read_pair(pair);
      }
      return;
    }
    if (!is_first) {
      report(Severity::warning, document.line, "a second YAML document starts here, which RKE2 would ignore",
             "remove the `---`, or indent all keys alike");
    }
    for (const YamlPair& pair : document.pairs) read_pair(pair);
  }

 private:
  void report(Severity severity, int line, std::string problem, std::string remedy) {
    into_.diagnostics.push_back({severity, {Origin{file_, line}, std::move(problem), std::move(remedy)}});
  }

  void read_pair(const YamlPair& pair) {
    std::string name = trimmed(pair.key);
    const bool appends = name.ends_with('+');
    if (appends) name.pop_back();
    const Key* key = usable_key(name, pair);
    if (key == nullptr) return;
    if (pair.merged) {
      report(Severity::warning, pair.line, fmt::format("{} comes from a `<<` merge key, which RKE2 would drop", name),
             "write the key at the top level");
    }
    Assignment assignment{.origin = {file_, pair.line}, .appends = appends};
    if (pair.value.kind != YamlNode::Kind::null) {
      read_values(*key, pair.value, assignment.values);
    } else if (key->type == KeyType::list) {
      report(Severity::warning, pair.line, fmt::format("{} has no value, which RKE2 would read as an empty item", name),
             fmt::format("give it items, write `{}: []`, or remove it", name));
    } else if (!appends) {
      assignment.values.push_back({"", assignment.origin});
    }
    // YAML takes `!abc` for a tag, `&abc` for an anchor and `#abc` for a comment.
    if (key->secret && assignment.values.size() == 1 && assignment.values.front().text.empty()) {
      report(Severity::warning, pair.line, fmt::format("{} is empty", name),
             "if its value starts with !, & or #, put that in quotes; otherwise remove the key");
    }
    into_.assignments.push_back({key, std::move(assignment), /*by_alias=*/name != key->name});
  }

  // Says why if there is none.
  const Key* usable_key(std::string_view name, const YamlPair& pair) {
    const Key* key = find_key(name);
    if (name.starts_with('-')) {
      report(Severity::error, pair.line, "a key does not start with dashes",
             "remove them or, for a list item, write `- item` with a space");
    } else if (pair.value.kind == YamlNode::Kind::null && name.find_first_of(":= ") != std::string_view::npos) {
      // Not quoted, as it may be token=SECRET.
      report(Severity::error, pair.line, "this line is not a key and a value", remedy_for_no_pair(name));
    } else if (key == nullptr) {
      report(Severity::warning, pair.line, fmt::format("unknown key {:?} is ignored", name.substr(0, 100)),
             into_.diagnostics.size() < most_suggestions ? remedy_for_unknown_key(name) : "remove it");
    } else if (!key->is_for(role_)) {
      report(Severity::warning, pair.line, fmt::format("{} is a server's key, which an agent ignores", name),
             "set it on the servers, and remove it here");
    } else if (key->name == "config") {
      report(Severity::warning, pair.line, "config loads nothing from inside a file",
             "use a drop-in, --config or RKE2_CONFIG_FILE");
    } else {
      return key;
    }
    return nullptr;
  }

  void read_values(const Key& key, const YamlNode& node, Values& values) {
    switch (node.kind) {
      case YamlNode::Kind::null: values.push_back({"", {file_, node.line}}); break;
      case YamlNode::Kind::scalar: values.push_back({read_scalar(key, node), {file_, node.line}}); break;
      case YamlNode::Kind::map: read_map(key, node, values); break;
      case YamlNode::Kind::list:
        for (const YamlNode& item : node.items) {
          if (item.items.size() > 1) {
            report(Severity::warning, item.line,
                   fmt::format("{}: of a list inside a list, RKE2 would keep only the first item", key.name),
                   "write one flat list");
          }
          read_values(key, item, values);
        }
    }
  }

  std::string read_scalar(const Key& key, const YamlNode& scalar) {
    const std::string retyped = as_rke2_reads(scalar);
    if (key.type != KeyType::text && key.type != KeyType::list) return retyped;
    std::string text = trimmed(scalar.text);
    if (text != retyped) {
      report(Severity::warning, scalar.line,
             key.secret ? fmt::format("{}: without quotes, RKE2 would read this as a different value", key.name)
                        : fmt::format("{}: RKE2 would read the unquoted {} as {}", key.name, text, retyped),
             "put the value in quotes");
    }
    return text;
  }

  // `- max-pods: 250` plainly means max-pods=250, and `- a=b: c` is text that lacks its quotes.
  void read_map(const Key& key, const YamlNode& map, Values& values) {
    const auto is_flat = [](const YamlPair& pair) {
      return pair.value.kind == YamlNode::Kind::scalar || pair.value.kind == YamlNode::Kind::null;
    };
    if (!takes_name_and_value(key) || !std::ranges::all_of(map.pairs, is_flat)) {
      report(Severity::error, map.line, fmt::format("{}: text is expected here, but this is a map", key.name),
             "if the text holds a colon or starts with {, put it in quotes");
      return;
    }
    for (const YamlPair& pair : map.pairs) {
      const std::string text(trim(pair.key + (contains(pair.key, "=") ? ": " : "=") + pair.value.text));
      report(Severity::warning, pair.line,
             fmt::format("{}: `name: value` is a map, which RKE2 would turn into \"[{{name value}}]\"", key.name),
             fmt::format("write - {:?}", masked_value(key.name, text)));
      values.push_back({text, {file_, pair.line}});
    }
  }

  const std::string& file_;
  Role role_;
  ConfigFiles& into_;
};

}  // namespace

void parse_config_file(std::string_view text, const std::string& file, Role role, ConfigFiles& into) {
  const auto documents = parse_yaml(text, file);
  if (!documents) {
    into.diagnostics.push_back({Severity::error, documents.error()});
    return;
  }
  ConfigText reader(file, role, into);
  for (const YamlNode& document : *documents) reader.read_document(document, &document == &documents->front());
}

}  // namespace podstage
