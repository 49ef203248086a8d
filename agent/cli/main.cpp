#include <semaphore.h>
#include <unistd.h>

#include <CLI/CLI.hpp>
#include <csignal>
#include <thread>

#include "base/handle.h"
#include "base/log.h"
#include "base/text.h"
#include "cli/manual.h"
#include "settings/diagnostic.h"

// From the command line to a Command and its Invocation. The only file that sees CLI11.
namespace podstage {
namespace {

// RKE2's flags take one dash or two, and options may stand anywhere. CLI11 gets them in one spelling.
struct Words {
  Strings plain;    // The command's name and its arguments.
  Strings options;  // "--name", "--name=value", or "--name" and then the value.
  bool help = false;
  bool version = false;
};

bool takes_value(const std::string& name, const Commands& commands) {
  const auto has_it = [&](const Option& option) { return option.name == "--" + name && !option.value_name.empty(); };
  if (const Key* key = find_key(name)) return key->type != KeyType::boolean;
  return std::ranges::any_of(common_options, has_it) ||
         std::ranges::any_of(commands, [&](const Command& each) { return std::ranges::any_of(each.options, has_it); });
}

Result<Words> sort_words(const Strings& arguments, const Commands& commands) {
  Words words;
  for (auto word = arguments.begin(); word != arguments.end(); ++word) {
    if (*word == "--") {
      words.plain.insert(words.plain.end(), word + 1, arguments.end());
      break;
    }
    if (word->size() < 2 || !word->starts_with('-')) {
      words.plain.push_back(*word);
      continue;
    }
    const std::string option = word->substr(word->starts_with("--") ? 2 : 1);
    const auto parts = cut(option, '=');
    std::string name(parts ? parts->first : option);
    if (const Key* key = find_key(name == "release" ? "podstage-release" : name)) name = key->name;
    if (name == "help" || name == "h") {
      words.help = true;
    } else if (name == "version") {
      words.version = true;
    } else if (!takes_value(name, commands)) {
      words.options.push_back(parts ? fmt::format("--{}={}", name, parts->second) : "--" + name);
    } else if (parts || word + 1 != arguments.end()) {
      words.options.push_back("--" + name);
      words.options.emplace_back(parts ? parts->second : *++word);
    } else {
      return fail(fmt::format("{} needs a value", *word));
    }
  }
  if (!words.plain.empty() && words.plain.front() == "help") {
    words.help = true;
    words.plain.erase(words.plain.begin());
  }
  return words;
}

const Command* find_command(const Commands& commands, const Strings& plain) {
  const auto command = std::ranges::find_if(commands, [&](const Command& each) {
    const Strings name = split(each.name, ' ');
    return name.size() <= plain.size() && std::equal(name.begin(), name.end(), plain.begin());
  });
  return command == commands.end() ? nullptr : &*command;
}

Failure unknown_command(const Commands& commands, const Strings& plain) {
  std::vector<std::string_view> names;
  Strings group;
  for (const Command& command : commands) {
    names.push_back(command.name);
    if (command.name.starts_with(plain.front() + ' ')) group.emplace_back(command.name);
  }
  if (!group.empty()) return fail(fmt::format("{} needs a subcommand", plain.front()), "use one of: " + join(group, ", "));
  const auto nearest = nearest_word(plain.front(), names);
  return fail(fmt::format("unknown command {:?}", plain.front()), nearest ? fmt::format("did you mean {}?", *nearest) : "");
}

// Never quotes a value, which may be a token.
Failure unexpected_word(const Command& command, const std::string& word, const std::vector<std::string_view>& known) {
  if (!word.starts_with("--")) {
    return fail(fmt::format("there are more arguments than `podstage {}` takes", command.name),
                "a switch takes its value only after =, as in --debug=false");
  }
  const std::string name = word.substr(0, word.find('='));
  const auto nearest = nearest_word(name.substr(2), known);
  return fail(fmt::format("`podstage {}` has no option {}", command.name, name),
              nearest ? fmt::format("did you mean --{}?", *nearest) : "");
}

Result<Invocation> parse_invocation(const Command& command, const Words& words) {
  CLI::App app;
  app.set_help_flag();
  app.allow_extras();
  std::vector<std::string_view> known;
  const auto add = [&](std::string_view name, bool is_switch) {
    if (name.starts_with("--")) known.push_back(name.substr(2));
    CLI::Option* option = is_switch ? app.add_flag(std::string(name)) : app.add_option(std::string(name));
    return name.starts_with("--") ? option->take_all() : option;
  };
  std::vector<std::pair<Option, CLI::Option*>> options;
  for (const Option& option : options_of(command)) {
    const bool is_switch = option.name.starts_with('-') && option.value_name.empty();
    options.emplace_back(option, add(option.name, is_switch)->required(option.required));
  }
  std::vector<std::pair<std::string, CLI::Option*>> keys;
  keys.reserve(all_keys().size());  // `known` points into it.
  for (const Key* key : keys_of(command)) {
    auto& [flag, option] = keys.emplace_back(fmt::format("--{}", key->name), nullptr);
    option = add(flag, key->type == KeyType::boolean);
  }

  Strings arguments = words.options;
  arguments.insert(arguments.end(), words.plain.begin() + std::ssize(split(command.name, ' ')), words.plain.end());
  std::ranges::reverse(arguments);
  try {
    app.parse(arguments);
  } catch (const CLI::ParseError& error) {
    return fail(error.what());
  }
  if (const Strings extra = app.remaining(); !extra.empty()) return unexpected_word(command, extra.front(), known);

  Invocation invocation;
  for (const auto& [option, parsed] : options) {
    const Strings& values = parsed->results();
    if (values.empty() || (option.value_name.empty() && values.back() == "false")) continue;
    const Key* key = option.name.starts_with("--") ? find_key(option.name.substr(2)) : nullptr;
    invocation.options[std::string(option.name)] = key != nullptr && key->type == KeyType::list ? join(values, ",") : values.back();
  }
  for (const auto& [flag, parsed] : keys) {
    for (const std::string& value : parsed->results()) invocation.keys.emplace_back(flag.substr(2), value);
  }
  return invocation;
}

// Moves the options that every command has to their own members.
Result<> settle_common_options(const Command& command, Invocation& invocation) {
  const auto take = [&](const char* name) -> std::optional<std::string> {
    auto entry = invocation.options.extract(name);
    return entry ? std::optional{std::move(entry.mapped())} : std::nullopt;
  };
  const auto root = take("--root");
  // An unset shell variable must not aim a command at the host.
  if (root == "") return fail("--root needs a folder");
  if (root) invocation.root = Root{*root};

  invocation.role = names_role(command) ? std::string(command.name) : take("--role");
  if (invocation.role && invocation.role != "server" && invocation.role != "agent") {
    return fail(fmt::format("--role is server or agent, not {:?}", *invocation.role));
  }
  const auto is_config = [](const auto& flag) { return flag.first == "config"; };
  if (const auto first = std::ranges::find_if(invocation.keys, is_config); first != invocation.keys.end()) {
    if (first->second.empty()) return fail("--config needs a file");
    invocation.config = invocation.root.is_host() ? fs::absolute(first->second) : fs::path("/") / first->second;
  }
  std::erase_if(invocation.keys, is_config);
  for (char** entry = environ; *entry != nullptr; ++entry) {
    if (const auto parts = cut(*entry, '=')) {
      invocation.environment.push_back({std::string(parts->first), std::string(parts->second)});
    }
  }
  return {};
}

sem_t stop_signal;

// A handler may do next to nothing, so a thread passes the signal on. A second Ctrl-C ends the process at once.
Result<ExitStatus> run_until_signalled(const Command& command, Invocation invocation) {
  std::stop_source stop;
  invocation.stop = stop.get_token();
  ::sem_init(&stop_signal, 0, 0);
  const std::jthread relay([&] {
    sigset_t all;
    ::sigfillset(&all);
    ::pthread_sigmask(SIG_BLOCK, &all, nullptr);
    TEMP_FAILURE_RETRY(::sem_wait(&stop_signal));
    stop.request_stop();
  });
  const ScopeGuard release_relay([] { ::sem_post(&stop_signal); });
  struct sigaction action {};
  action.sa_handler = [](int) { ::sem_post(&stop_signal); };
  action.sa_flags = SA_RESTART;
  ::sigaction(SIGTERM, &action, nullptr);
  action.sa_flags |= SA_RESETHAND;
  ::sigaction(SIGINT, &action, nullptr);
  return command.run(invocation);
}

ExitStatus bad_usage(Error error, const Command* command = nullptr) {
  if (error.remedy.empty()) error.remedy = fmt::format("see `podstage {}--help`", command != nullptr ? std::string(command->name) + ' ' : "");
  log::error(event::none, error);
  return ExitStatus::bad_usage;
}

Result<ExitStatus> run_command_line(const Strings& arguments) {
  Commands commands = public_commands();
  commands.push_back(generate_command());
  const auto words = sort_words(arguments, commands);
  if (!words) return bad_usage(words.error());
  const Command* command = find_command(commands, words->plain);
  if (words->version || words->help) {
    fmt::print("{}", words->version ? version_text() : command != nullptr ? command_help(*command) : general_help());
    return ExitStatus::fine;
  }
  if (words->plain.empty()) {
    fmt::print(stderr, "{}", general_help());
    return ExitStatus::bad_usage;
  }
  if (command == nullptr) return bad_usage(unknown_command(commands, words->plain).value());

  auto invocation = parse_invocation(*command, *words);
  if (!invocation) return bad_usage(invocation.error(), command);
  if (const auto settled = settle_common_options(*command, *invocation); !settled) {
    return bad_usage(settled.error(), command);
  }
  return run_until_signalled(*command, std::move(*invocation));
}

}  // namespace
}  // namespace podstage

int main(int count, char** arguments) {
  using namespace podstage;
  std::signal(SIGPIPE, SIG_IGN);
  Result<ExitStatus> status;
  try {
    status = run_command_line({arguments + 1, arguments + count});
    if (std::fflush(stdout) != 0) throw std::system_error(errno, std::generic_category(), "cannot write the output");
  } catch (const std::system_error& error) {
    // A reader such as `head` has seen enough, which needs no message.
    status = error.code() == std::errc::broken_pipe ? Result<ExitStatus>{ExitStatus::failed} : fail(error.what());
  } catch (const std::exception& error) {
    status = fail(error.what());
  }
  if (!status) log::error(event::none, status.error());
  return static_cast<int>(status.value_or(ExitStatus::failed));
}
