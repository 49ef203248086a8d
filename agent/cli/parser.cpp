#include "cli/parser.h"

#include "base/text.h"
#include "cli/manual.h"
#include "config/settings/diagnostic.h"

// No message quotes a value, which may be a token.
namespace podstage {
namespace {

bool takes_value(const std::string& name, const Commands& commands) {
  if (const Key* key = find_key(name)) return key->type != KeyType::boolean;
  const auto has_it = [&](const Option& option) { return option.name == "--" + name && !option.value_name.empty(); };
  return std::ranges::any_of(common_options, has_it) ||
         std::ranges::any_of(commands, [&](const Command& each) { return std::ranges::any_of(each.options, has_it); });
}

// `rke2 etcd-snapshot` has shorter names for its keys.
std::string long_name(std::string name, const CommandLine& line) {
  static const std::map<std::string, std::string> aliases{{"release", "podstage-release"}, {"o", "output"}};
  if (aliases.contains(name)) name = aliases.at(name);
  if (has_item(line.plain, "certificate") && name == "s") name = "service";
  if (has_item(line.plain, "etcd-snapshot")) {
    if (name == "dir" || name == "name") name = "snapshot-" + name;
    if ((name.starts_with("s3") || name.starts_with("snapshot-")) && find_key("etcd-" + name) != nullptr)
      name = "etcd-" + name;
  }
  const Key* key = find_key(name);
  return key != nullptr ? std::string(key->name) : name;
}

Failure unknown_option(const Command& command, const std::string& name) {
  const std::string problem = fmt::format("`podstage {}` has no option --{}", command.name, name);
  if (find_key(name) != nullptr) return fail(problem, "this key is for servers only");
  std::vector<std::string_view> known{"release"};
  for (const Option& option : options_of(command)) {
    if (option.name.starts_with("--")) known.push_back(option.name.substr(2));
  }
  for (const Key* key : keys_of(command)) known.push_back(key->name);
  const auto nearest = nearest_word(name, known);
  return fail(problem, nearest ? fmt::format("did you mean --{}?", *nearest) : "");
}

Result<> set_option(const Option& option, const std::string& value, Invocation& invocation) {
  const std::string name(option.name);
  if (option.value_name.empty()) {
    if (value != "true" && value != "false") return fail(fmt::format("{} takes no value", name));
    invocation.options.erase(name);
    if (value == "true") invocation.options[name] = value;
  } else if (value.empty()) {
    // An unset shell variable, as in --root "$DIR", must not aim a command at the host.
    return fail(fmt::format("{} needs a value", name));
  } else if (option.repeats && invocation.has(option)) {
    invocation.options[name] += ',' + value;
  } else {
    invocation.options[name] = value;
  }
  return {};
}

Result<> take_options(const CommandLine& line, const Command& command, Invocation& invocation) {
  const std::vector<Option> options = options_of(command);
  const std::vector<const Key*> keys = keys_of(command);
  for (const auto& [name, value] : line.options) {
    if (const auto option = std::ranges::find(options, "--" + name, &Option::name); option != options.end()) {
      TRY(set_option(*option, value, invocation));
    } else if (has_item(keys, find_key(name))) {
      invocation.keys.emplace_back(name, value);
    } else {
      return unknown_option(command, name);
    }
  }
  return {};
}

Result<> take_arguments(const CommandLine& line, const Command& command, Invocation& invocation) {
  auto word = line.plain.begin() + std::ssize(split(command.name, ' '));
  for (const Option& option : command.options) {
    if (!option.name.starts_with('-') && word != line.plain.end()) invocation.options.emplace(option.name, *word++);
    while (option.name.ends_with("...") && word != line.plain.end())
      invocation.options[std::string(option.name)] += '\0' + *word++;
    if (option.required && !invocation.has(option)) {
      return fail(fmt::format("`podstage {}` needs {}", command.name, spelling_of(option)));
    }
  }
  if (word == line.plain.end()) return {};
  return fail(fmt::format("there are more arguments than `podstage {}` takes", usage_of(command)),
              *word == "true" || *word == "false" ? "a switch takes its value only after =, as in --debug=false" : "");
}

// Moves the options that every command has to their own members.
Result<> settle_common_options(const Command& command, Invocation& invocation) {
  const auto take = [&](const char* name) -> std::optional<std::string> {
    auto entry = invocation.options.extract(name);
    return entry ? std::optional{std::move(entry.mapped())} : std::nullopt;
  };
  if (const auto root = take("--root")) invocation.root = Root{*root};

  invocation.role = names_role(command) ? std::string(command.name) : take("--role");
  if (invocation.role && invocation.role != "server" && invocation.role != "agent") {
    return fail(fmt::format("--role is server or agent, not {:?}", *invocation.role));
  }
  const auto is_config = [](const auto& flag) { return flag.first == "config"; };
  if (const auto first = std::ranges::find_if(invocation.keys, is_config); first != invocation.keys.end()) {
    if (first->second.empty()) return fail("--config needs a value");
    invocation.config = invocation.root.is_host() ? fs::absolute(first->second) : fs::path("/") / first->second;
  }
  std::erase_if(invocation.keys, is_config);
  return {};
}

}  // namespace

Result<CommandLine> read_command_line(const Strings& words, const Commands& commands) {
  CommandLine line;
  for (auto word = words.begin(); word != words.end(); ++word) {
    if (*word == "--") {
      line.plain.insert(line.plain.end(), word + 1, words.end());
      break;
    }
    if (word->size() < 2 || !word->starts_with('-')) {
      line.plain.push_back(*word);
      continue;
    }
    const std::string option = word->substr(word->starts_with("--") ? 2 : 1);
    const auto parts = cut(option, '=');
    std::string name(parts ? parts->first : option);
    name = long_name(name, line);
    if (name == "help" || name == "h") {
      line.help = true;
    } else if (name == "version") {
      line.version = true;
    } else if (parts || !takes_value(name, commands)) {
      line.options.emplace_back(name, parts ? parts->second : "true");
    } else if (word + 1 != words.end()) {
      line.options.emplace_back(name, *++word);
    } else {
      return fail(fmt::format("{} needs a value", *word));
    }
  }
  if (!line.plain.empty() && line.plain.front() == "help") {
    line.help = true;
    line.plain.erase(line.plain.begin());
  }
  return line;
}

Result<const Command*> find_command(const CommandLine& line, const Commands& commands) {
  const std::string typed = join(line.plain, " ") + ' ';
  const std::string& first = line.plain.front();
  std::vector<std::string_view> first_words;
  Strings group;
  for (const Command& command : commands) {
    const auto length = std::ranges::count(command.name, ' ') + 1;
    if (typed.starts_with(fmt::format("{} ", command.name)) && length <= std::ssize(line.plain)) return &command;
    first_words.push_back(command.name.substr(0, command.name.find(' ')));
    if (first_words.back() == first) group.emplace_back(command.name);
  }
  if (!group.empty()) {
    return fail(fmt::format("{} needs one of its subcommands", first), "use one of: " + join(group, ", "));
  }
  const auto nearest = nearest_word(first, first_words);
  return fail(fmt::format("unknown command {:?}", first), nearest ? fmt::format("did you mean {}?", *nearest) : "");
}

Result<Invocation> parse_invocation(const CommandLine& line, const Command& command) {
  Invocation invocation;
  TRY(take_options(line, command, invocation));
  TRY(take_arguments(line, command, invocation));
  TRY(settle_common_options(command, invocation));
  return invocation;
}

}  // namespace podstage
