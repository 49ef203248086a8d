#include "node/template/functions.h"

#include <functional>
#include <map>

#include "base/text.h"
#include "config/settings/diagnostic.h"
#include "images/registry/hosts.h"

namespace podstage::go {
namespace {

using Values = std::vector<Json>;

bool is_map(const Json& value) { return value.is_object() && value.contains("$entries"); }

// As Go's encoding/json would show it.
Json without_marks(const Json& value) {
  Json plain = is_map(value) ? value["$entries"] : value;
  if (plain.is_structured()) {
    for (Json& item : plain) item = without_marks(item);
  }
  return plain;
}

Result<> require_comparable(const Json& one, const Json& other) {
  if (one.is_null() || other.is_null() || (one.is_number() && other.is_number())) return {};
  if (one.type() == other.type() && one.is_primitive()) return {};
  return fail("only two texts, two numbers or two truth values can be compared");
}

template <class Order>
Result<Json> compare(const Values& values) {
  bool holds = false;
  for (std::size_t other = 1; other < values.size(); ++other) {
    TRY(require_comparable(values[0], values[other]));
    holds = holds || Order{}(values[0], values[other]);
  }
  return Json(holds);
}

Result<Json> length(const Values& values) {
  if (values[0].is_string()) return Json(values[0].get_ref<const std::string&>().size());
  if (const Json* items = collection(values[0])) return Json(items->size());
  return fail("len needs a text, a list or a map");
}

Result<Json> item_of(const Values& values) {
  Json value = values[0];
  for (std::size_t next = 1; next < values.size(); ++next) {
    const Json& key = values[next];
    if (is_map(value) && key.is_string()) {
      value = Json(value["$entries"].value(key.get<std::string>(), value["$absent"]));
    } else if (value.is_array() && key.is_number() && key >= 0 && key < value.size()) {
      value = Json(value[key.get<std::size_t>()]);
    } else {
      return fail("index needs a map and a text, or a list and a position in it");
    }
  }
  return value;
}

// Go puts a space between two values unless one is a text; println always does.
template <bool as_line>
Result<Json> print_all(const Values& values) {
  std::string text;
  for (std::size_t at = 0; at < values.size(); ++at) {
    if (at > 0 && (as_line || (!values[at].is_string() && !values[at - 1].is_string()))) text += ' ';
    text += TRY(printed(values[at]));
  }
  return Json(as_line ? text + '\n' : text);
}

Result<Json> print_formatted(const Values& values) {
  if (!values[0].is_string()) return fail("printf needs a text as its first value");
  const auto& format = values[0].get_ref<const std::string&>();
  std::string text;
  std::size_t next = 1;
  for (std::size_t at = 0; at < format.size(); ++at) {
    const bool is_verb = format[at] == '%';
    if (is_verb) ++at;
    if (!is_verb || format[at] == '%') {
      text += format[at];
      continue;
    }
    if (next == values.size()) return fail("printf has fewer values than its format needs");
    const Json& value = values[next++];
    const char verb = format[at];
    const char own_verb = value.is_boolean() ? 't' : value.is_number() ? 'd' : 's';
    if (verb == 'q' && value.is_string()) {
      text += toml_quoted(value.get<std::string>());
    } else if (verb == 'v' || verb == own_verb) {
      text += TRY(printed(value));
    } else {
      return fail("printf takes %q and %s for a text, %d for a number, %t for a truth value, and %v for any of them");
    }
  }
  if (next < values.size()) return fail("printf has more values than its format needs");
  return Json(text);
}

struct Function {
  std::size_t fewest = 1;
  std::size_t most = 1;
  std::function<Result<Json>(const Values&)> run;
};

const std::map<std::string, Function>& functions() {
  static const std::map<std::string, Function> all{
      {"not", {1, 1, [](const Values& values) { return Json(!is_true(values[0])); }}},
      {"eq", {2, SIZE_MAX, compare<std::equal_to<>>}},
      {"ne", {2, 2, compare<std::not_equal_to<>>}},
      {"lt", {2, 2, compare<std::less<>>}},
      {"le", {2, 2, compare<std::less_equal<>>}},
      {"gt", {2, 2, compare<std::greater<>>}},
      {"ge", {2, 2, compare<std::greater_equal<>>}},
      {"len", {1, 1, length}},
      {"index", {1, SIZE_MAX, item_of}},
      {"print", {0, SIZE_MAX, print_all<false>}},
      {"println", {0, SIZE_MAX, print_all<true>}},
      {"printf", {1, SIZE_MAX, print_formatted}},
      {"deschemify", {1, 1, [](const Values& values) { return values[0]; }}},  // It does something only on Windows.
      {"toJson",
       {1, 1,
        [](const Values& values) {
          return Json(without_marks(values[0]).dump(-1, ' ', false, Json::error_handler_t::replace));
        }}},
  };
  return all;
}

}  // namespace

Json make_map(Json entries, Json absent) {
  return {{"$entries", entries.is_null() ? Json::object() : std::move(entries)}, {"$absent", std::move(absent)}};
}

const Json* collection(const Json& value) {
  if (is_map(value)) return &value["$entries"];
  return value.is_array() ? &value : nullptr;
}

Result<Json> field_of(const Json& value, const std::string& name) {
  if (is_map(value)) return value["$entries"].value(name, Json());
  if (value.is_null()) return fail(fmt::format("the value before .{} is not set", name), "test it with `if` first");
  if (!value.is_object()) return fail(fmt::format("the value before .{} has no fields", name));
  if (value.contains(name)) return value[name];
  std::vector<std::string_view> known;
  for (auto entry = value.begin(); entry != value.end(); ++entry) known.emplace_back(entry.key());
  const auto meant = nearest_word(name, known);
  return fail(fmt::format("the field .{} is not known", name),
              meant ? fmt::format("did you mean .{}?", *meant)
                    : fmt::format("write the value itself; the fields here are {}", fmt::join(known, ", ")));
}

bool is_true(const Json& value) {
  if (const Json* items = collection(value)) return !items->empty();
  return !value.is_null() && value != false && value != 0 && value != "";
}

Result<std::string> printed(const Json& value) {
  if (value.is_string()) return value.get<std::string>();
  if (value.is_boolean() || value.is_number()) return value.dump();
  if (!value.is_array()) return fail("this value cannot be printed: it is not set, or has fields", "name one field");
  Strings items;
  for (const Json& item : value) items.push_back(TRY(printed(item)));
  return fmt::format("[{}]", join(items, " "));
}

Strings function_names() {
  Strings names{"and", "or"};
  for (const auto& [name, function] : functions()) names.push_back(name);
  return names;
}

Result<Json> call(const std::string& name, const Values& arguments) {
  const Function& function = functions().at(name);
  if (arguments.size() < function.fewest || arguments.size() > function.most) {
    return fail(fmt::format("{} cannot take {}", name, counted(arguments.size(), "value")));
  }
  return function.run(arguments);
}

}  // namespace podstage::go
