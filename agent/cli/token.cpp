#include "node/pki/token.h"

#include <re2/re2.h>

#include "base/crypto.h"
#include "base/json.h"
#include "cli/command.h"
#include "cli/load.h"
#include "config/settings/quantities.h"
#include "node/pki/api_access.h"
#include "node/pods/document.h"
#include "supervisor/bootstrap_token.h"

namespace podstage {
namespace {

constexpr Option new_token_argument{
    .name = "TOKEN",
    .value_name = "TOKEN",
    .help = "6 and 16 lower-case letters or digits, joined by a dot (default: a random one)"};
constexpr Option old_token_argument{
    .name = "TOKEN", .value_name = "TOKEN", .help = "The token, or its first 6 characters", .required = true};
constexpr Option ttl_option{
    .name = "--ttl", .value_name = "DURATION", .help = "How long it is valid; 0 is for ever (default: 24h)"};
constexpr Option description_option{.name = "--description", .value_name = "TEXT", .help = "What it is for"};
constexpr Option groups_option{
    .name = "--groups",
    .value_name = "LIST",
    .help = "Its groups, with commas (default: system:bootstrappers:rke2:default-node-token)"};
constexpr Option usages_option{
    .name = "--usages", .value_name = "LIST", .help = "Its uses, with commas (default: signing,authentication)"};
constexpr Option kubeconfig_option{
    .name = "--kubeconfig", .value_name = "FILE", .help = "Use this kubeconfig in place of the server's own"};

std::string value_or(const Invocation& invocation, const Option& option, const char* fallback) {
  return invocation.has(option) ? invocation.value(option) : fallback;
}

Result<ApiAccess> cluster_access(const Invocation& invocation) {
  if (invocation.has(kubeconfig_option)) return read_kubeconfig(invocation.value(kubeconfig_option));
  const fs::path path =
      invocation.root / (TRY(load_inputs_unchecked(invocation)).config.layout().cred() / "admin.kubeconfig");
  if (!path_exists(path))
    return fail_at({path}, "the file is missing, or only root may read it",
                   "run this as root on a server, or give --kubeconfig");
  return read_kubeconfig(path, invocation.root);
}

Result<HttpResponse> call_api(const Invocation& invocation, const ApiAccess& access, const ApiCall& call) {
  OneShotHttp http;
  const HttpResponse response = TRY(KubeClient(http, access.url, access.tls).send(call, invocation.stop));
  if (!response.ok())
    return fail(ErrorKind::refused, "the Kubernetes API says: " + api_message(response),
                "`podstage token list` shows the tokens that exist");
  return response;
}

std::string random_word(std::size_t length) {
  constexpr std::string_view letters = "abcdefghijklmnopqrstuvwxyz0123456789";
  std::string word;
  while (word.size() < length) {
    if (const std::size_t index = random_bytes(1).front() & 63; index < letters.size()) word += letters[index];
  }
  return word;
}

Result<BootstrapToken> wanted_token(const Invocation& invocation) {
  static const RE2 group_pattern("system:bootstrappers:[a-z0-9:-]{0,255}[a-z0-9]");
  const std::string text = invocation.has(new_token_argument) ? invocation.value(new_token_argument)
                                                              : random_word(6) + '.' + random_word(16);
  if (!is_bootstrap_token(text))
    return fail("this is not a bootstrap token",
                "write 6 and 16 lower-case letters or digits with a dot between them, or leave it out");
  BootstrapToken token{
      .id = split(text, '.').front(),
      .secret = split(text, '.').back(),
      .usages = split(value_or(invocation, usages_option, "signing,authentication"), ','),
      .groups = split(value_or(invocation, groups_option, "system:bootstrappers:rke2:default-node-token"), ','),
      .description = value_or(invocation, description_option, "")};
  const auto ttl = parse_go_duration(value_or(invocation, ttl_option, "24h"));
  if (!ttl || ttl->count() < 0 || *ttl > std::chrono::years(100))
    return fail_at({"--ttl"}, "this is not a duration of up to 100 years",
                   "write one such as 30m or 24h, or 0 for ever");
  if (ttl->count() > 0) token.expires = WallClock::now() + *ttl;
  for (const std::string& usage : token.usages) {
    if (usage != "signing" && usage != "authentication")
      return fail_at({"--usages"}, fmt::format("{:?} is not a use of a token", usage),
                     "write signing, authentication or both");
  }
  for (const std::string& group : token.groups) {
    if (!RE2::FullMatch(group, group_pattern))
      return fail_at({"--groups"}, fmt::format("{:?} is not a group for a token", group),
                     "write one such as system:bootstrappers:workers");
  }
  return token;
}

Result<ExitStatus> create_token(const Invocation& invocation) {
  const BootstrapToken token = TRY(wanted_token(invocation));
  const ApiAccess access = TRY(cluster_access(invocation));
  const std::string hash = TRY(authority_hash(access.tls.ca_text, "the cluster's CA"));
  TRY(call_api(invocation, access, {"POST", system_secrets, pretty_json(token.as_secret())}));
  fmt::print("K10{}::{}.{}\n", hash, token.id, token.secret);
  return ExitStatus::fine;
}

Result<ExitStatus> list_tokens(const Invocation& invocation) {
  const bool as_json = TRY(wants_json(invocation));
  const std::string path = fmt::format("{}?fieldSelector={}", system_secrets, url_encode(BootstrapToken::selector));
  const HttpResponse response = TRY(call_api(invocation, TRY(cluster_access(invocation)), {.path = path}));
  Json list = Json::array();
  std::vector<Strings> table{{"TOKEN", "EXPIRES", "USAGES", "GROUPS", "DESCRIPTION"}};
  for (const Json& object : value_at(TRY(parse_json(response.body, "the tokens")), "/items")) {
    const BootstrapToken token = BootstrapToken::read(object);
    const std::string end = token.expires ? format_time(*token.expires) : "never";
    const bool has_expired = token.expires && *token.expires <= WallClock::now();
    list.push_back({{"id", token.id},
                    {"expires", token.expires ? Json(end) : Json()},
                    {"usages", token.usages},
                    {"groups", token.groups},
                    {"description", token.description}});
    table.push_back({token.id, has_expired ? "expired" : end, join(token.usages, ","), join(token.groups, ","),
                     join(split_lines(token.description), " ")});
  }
  fmt::print("{}", as_json ? pretty_json(list) : format_table(table));
  return ExitStatus::fine;
}

Result<ExitStatus> delete_token(const Invocation& invocation) {
  const std::string& text = invocation.value(old_token_argument);
  const auto whole = parse_join_token(text.size() == 6 ? text + '.' + std::string(16, '0') : text);
  if (!whole || whole->kind != JoinToken::Kind::bootstrap)
    return fail("this is not a bootstrap token", "give one from `podstage token list`");
  const BootstrapToken token{.id = split(whole->secret, '.').front()};
  TRY(call_api(invocation, TRY(cluster_access(invocation)),
               {"DELETE", fmt::format("{}/{}", system_secrets, token.secret_name())}));
  fmt::print("The token {} is deleted. Nodes that have joined with it keep working.\n", token.id);
  return ExitStatus::fine;
}

}  // namespace

Commands token_commands() {
  return {
      {.name = "token create",
       .summary = "Make a bootstrap token, with which workers can join for a limited time",
       .example = "--ttl 2h --description rack-4",
       .options = {new_token_argument, ttl_option, description_option, groups_option, usages_option, kubeconfig_option},
       .run = create_token},
      {.name = "token list",
       .summary = "List the bootstrap tokens, without their secrets",
       .example = "--json",
       .options = {json_option, output_option, kubeconfig_option},
       .run = list_tokens},
      {.name = "token delete",
       .summary = "Delete a bootstrap token",
       .example = "abcdef",
       .options = {old_token_argument, kubeconfig_option},
       .run = delete_token}};
}

}  // namespace podstage
