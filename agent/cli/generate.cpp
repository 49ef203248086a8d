#include <re2/re2.h>

#include "base/json.h"
#include "base/text.h"
#include "cli/manual.h"
#include "cli/version.h"

// `podstage generate` prints what packaging and the docs derive from the tables of commands and keys.
namespace podstage {
namespace {

std::string roff_line(std::string text) {
  RE2::GlobalReplace(&text, R"([\\-])", R"(\\\0)");
  return (text.starts_with('.') || text.starts_with('\'') ? "\\&" : "") + text + '\n';
}

std::string roff_entry(const std::string& term, std::string_view meaning) {
  return fmt::format(".TP\n\\fB{}\\fR\n{}", trim(roff_line(term)), roff_line(std::string(meaning)));
}

std::string man_page() {
  std::string page = fmt::format(".TH PODSTAGE 1 \"\" \"podstage {}\"\n.nh\n.ad l\n", podstage_version);
  page += R"(.SH NAME
podstage \- stage an RKE2 node's runtime, images and static pods
.SH SYNOPSIS
.B podstage
.I command
.RI [ option ...]
.SH DESCRIPTION
podstage reads RKE2's configuration and leaves RKE2's layout on disk.
It either owns the node, in place of RKE2's supervisor, or preloads images beside RKE2.
Results go to standard output, and messages to standard error or the journal.
.SH COMMANDS
)";
  for (const Command& command : public_commands()) {
    page += roff_entry(usage_of(command),
                       fmt::format("{}. Example: podstage {} {}", command.summary, command.name, command.example));
    if (command.options.empty()) continue;
    page += ".RS\n";
    for (const Option& option : command.options) page += roff_entry(spelling_of(option), option.help);
    page += ".RE\n";
  }
  page += ".SH OPTIONS\n";
  for (const Option& option : common_options) page += roff_entry(spelling_of(option), option.help);
  page += ".SH KEYS\nEach is a key of config.yaml and a flag of every command.\n";
  for (const Key& key : all_keys()) {
    page += roff_entry(spelling_of(key), description_of(key) + (key.feeds == feeds::nothing ? ". No effect" : ""));
  }
  page += ".SH EXIT STATUS\n" + roff_entry("0", "Fine, warnings included") +
          roff_entry("1", "Failed, or problems found") + roff_entry("2", "Bad usage") +
          roff_entry("3", "plan --exit-code found changes");
  page += ".SH FILES\n" + roff_entry("/etc/rancher/rke2/config.yaml", "The main configuration file") +
          roff_entry("/etc/rancher/rke2/config.yaml.d/", "Drop-ins, read in the byte order of their names") +
          roff_entry("/var/lib/rancher/rke2/podstage/", "podstage's own state");
  return page + ".SH SEE ALSO\n.BR journalctl (1),\n.BR systemctl (1)\n";
}

// The body of a `case` over the words typed so far, which bash and zsh read alike.
std::string completion_cases() {
  Strings shared;
  Strings keys;
  for (const Option& option : common_options) shared.emplace_back(option.name);
  for (const Key& key : all_keys()) {
    keys.emplace_back(key.name);
    shared.push_back(fmt::format("--{}", key.name));
  }
  std::string cases = fmt::format("  local next='' flags='--help {}'\n  case \"$typed\" in\n", join(shared, " "));
  std::map<std::string, Strings> groups;
  for (const Command& command : public_commands()) {
    const Strings name = split(command.name, ' ');
    Strings& group = groups[name.front()];
    if (name.size() > 1) group.push_back(name.back());
    std::string own;
    for (const Option& option : command.options) {
      if (option.name.starts_with('-')) own += fmt::format(" {}", option.name);
    }
    cases += fmt::format("    *' {} '*) flags+='{}'{} ;;\n", command.name, own,
                         command.name == "config explain" ? fmt::format("; next='{}'", join(keys, " ")) : "");
  }
  Strings first_words;
  for (const auto& [word, group] : groups) {
    first_words.push_back(word);
    if (!group.empty()) cases += fmt::format("    *' {} '*) next='{}' ;;\n", word, join(group, " "));
  }
  return cases + fmt::format("    *) next='{}' ;;\n  esac\n", join(first_words, " "));
}

std::string bash_completion() {
  return R"(# bash completion for podstage
_podstage() {
  local typed=" ${COMP_WORDS[*]:1:COMP_CWORD-1} "
)" + completion_cases() +
         R"sh(  [[ $2 == -* ]] && next=$flags
  [[ $3 == --role ]] && next='server agent'
  mapfile -t COMPREPLY < <(compgen -W "$next" -- "$2")
}
complete -o default -F _podstage podstage
)sh";
}

std::string zsh_completion() {
  return "#compdef podstage\n  local typed=\" ${words[2,CURRENT-1]} \"\n" + completion_cases() +
         R"(  [[ $PREFIX == -* ]] && next=$flags
  [[ ${words[CURRENT-1]} == --role ]] && next='server agent'
  compadd -- ${=next} || _files
)";
}

Json key_schema(const Key& key) {
  Json schema{{"description", description_of(key) + (key.feeds == feeds::nothing ? ". No effect under podstage" : "")}};
  Json value;
  switch (key.type) {
    case KeyType::list: schema["$ref"] = "#/$defs/list"; return schema;
    case KeyType::text: value["type"] = Strings{"string", "number", "boolean", "null"}; break;
    case KeyType::boolean: value["enum"] = {true, false, "true", "false"}; break;
    case KeyType::integer: value = {{"type", Strings{"integer", "string"}}, {"pattern", "^-?[0-9]+$"}}; break;
    case KeyType::duration: value = {{"type", "string"}, {"pattern", "^(0|([0-9.]+(ns|us|ms|s|m|h))+)$"}}; break;
  }
  if (!key.choices.empty()) value = {{"enum", split(std::string(key.choices) + ',', ',')}};
  schema["anyOf"] = {value, {{"const", Json::array()}}};  // [] undoes a key.
  return schema;
}

std::string json_schema() {
  Json properties;
  for (const Key& key : all_keys()) {
    const std::string name(key.name);
    const Json same{{"$ref", "#/properties/" + name}};
    properties[name] = key_schema(key);
    if (key.type == KeyType::list) properties[name + '+'] = same;
    if (!key.alias.empty()) properties[std::string(key.alias)] = same;
  }
  const Json list{{"type", Strings{"array", "string", "number"}}, {"items", {{"type", Strings{"string", "number"}}}}};
  return pretty_json({{"$schema", "https://json-schema.org/draft/2020-12/schema"},
                      {"title", "config.yaml and its drop-ins, for RKE2 and podstage"},
                      {"type", Strings{"object", "null"}},
                      {"properties", properties},
                      {"additionalProperties", false},
                      {"$defs", {{"list", list}}}});
}

std::string key_row(const Key& key) {
  constexpr std::array types{"text", "boolean", "integer", "duration", "list"};
  const auto as_code = [](std::string_view list) {
    return list.empty() ? "" : fmt::format("`{}`", join(split(list, ','), "`, `"));
  };
  std::string fallback = as_code(key.fallback);
  if (key.fallback.starts_with('(')) fallback = key.fallback.substr(1, key.fallback.size() - 2);
  RE2::GlobalReplace(&fallback, "<", "&lt;");
  return fmt::format("| `{}`{} | {} | {} | {}{} | {} | {} |\n", key.name,
                     key.alias.empty() ? "" : ", " + as_code(key.alias), types[static_cast<std::size_t>(key.type)],
                     key.agent ? "yes" : "", key.help, key.choices.empty() ? "" : ": " + as_code(key.choices), fallback,
                     as_code(key.variables));
}

std::string keys_page() {
  const std::string header = "| Key | Type | Agents too | Meaning | Default | Variable |\n|---|---|---|---|---|---|\n";
  std::string own;
  std::string used;
  std::string unused;
  for (const Key& key : all_keys()) {
    (key.name.starts_with("podstage-") ? own : key.feeds == feeds::nothing ? unused : used) += key_row(key);
  }
  return fmt::format(R"(# Keys

Each key works in `config.yaml`, in a drop-in and as a flag. [Configuration](configuration.md) says how they merge.
Booleans are false unless a default is given. `podstage generate keys` prints this page.

## podstage's own keys

RKE2 only warns about these, so they can stay in files that it reads too.

{0}{1}
## RKE2's keys

{0}{2}
## RKE2's keys that have no effect

podstage does not have these features. It checks their types, and `config check` lists those that are set.

{0}{3})",
                     header, own, used, unused);
}

constexpr Option artefact_argument{
    .name = "WHAT", .value_name = "WHAT", .help = "man, bash, zsh, schema or keys", .required = true};

Result<ExitStatus> generate_artefact(const Invocation& invocation) {
  const std::map<std::string, std::string (*)()> generators{{"man", man_page},
                                                            {"bash", bash_completion},
                                                            {"zsh", zsh_completion},
                                                            {"schema", json_schema},
                                                            {"keys", keys_page}};
  const auto generator = generators.find(invocation.value(artefact_argument));
  if (generator == generators.end()) {
    return fail("there is no such thing to generate", fmt::format("ask for {}", artefact_argument.help));
  }
  fmt::print("{}", generator->second());
  return ExitStatus::fine;
}

}  // namespace

Command generate_command() {
  return {"generate", "Print a file for packaging or the docs", "man", {artefact_argument}, generate_artefact};
}

}  // namespace podstage
