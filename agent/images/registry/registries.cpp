#include "images/registry/registries.h"

#include <re2/re2.h>

#include <algorithm>
#include <set>

#include "base/crypto.h"
#include "base/files.h"
#include "base/json.h"
#include "base/text.h"
#include "base/yaml/yaml.h"
#include "config/settings/diagnostic.h"
#include "images/registry/endpoint.h"

namespace podstage {
namespace {

// Mirrors times endpoints times rewrites is what hosts.toml files grow with.
constexpr std::size_t most_endpoints = 100;
constexpr std::size_t most_rewrites = 1000;

// No message quotes a value: a slip of indentation can put a password anywhere.
class RegistriesReader {
 public:
  explicit RegistriesReader(std::string file) : file_(std::move(file)) {}

  CheckedRegistries read(std::string_view text) {
    const auto documents = parse_yaml(text, file_, {.nodes = 20'000, .depth = 20});
    if (!documents) return {.errors = {documents.error()}};
    for (const YamlNode& document : *documents) {
      if (&document != &documents->front()) {
        warn(document.line, "RKE2 would ignore this second YAML document", "join it to the first");
      }
      for (const YamlPair* section : fields(document, "the file", {"mirrors", "configs", "auths"})) {
        read_section(*section);
      }
    }
    review_wildcard();
    review_config_keys();
    return std::move(checked_);
  }

 private:
  using Pairs = std::vector<const YamlPair*>;

  void warn(int line, std::string problem, std::string remedy) {
    checked_.warnings.push_back({Origin{file_, line}, std::move(problem), std::move(remedy)});
  }
  void refuse(int line, std::string problem, std::string remedy) {
    checked_.errors.push_back({Origin{file_, line}, std::move(problem), std::move(remedy)});
  }

  Pairs pairs(const YamlNode& node, std::string_view name) {
    if (node.kind != YamlNode::Kind::map && node.kind != YamlNode::Kind::null) {
      refuse(node.line, fmt::format("{} must hold `key: value` lines", name),
             "indent each key below it, with a space after the colon and no dash before it");
    }
    Pairs all;
    for (const YamlPair& pair : node.pairs) all.push_back(&pair);
    return all;
  }

  // The pairs whose keys are known.
  Pairs fields(const YamlNode& node, std::string_view name, const std::vector<std::string_view>& known) {
    Pairs found = pairs(node, name);
    std::map<std::string, int> lines;
    std::erase_if(found, [&](const YamlPair* pair) {
      if (has_item(known, pair->key)) {
        note_repeat(lines, pair->key, pair->line);
        return false;
      }
      const auto meant = nearest_word(pair->key, known);
      warn(pair->line, fmt::format("an unknown key in {} has no effect", name),
           meant ? fmt::format("did you mean {}?", *meant)
                 : fmt::format("check its indentation; the keys here are {}", fmt::join(known, ", ")));
      return true;
    });
    return found;
  }

  void note_repeat(std::map<std::string, int>& lines, const std::string& key, int line) {
    if (const int earlier = std::exchange(lines[key], line); earlier > 0) {
      warn(line, fmt::format("{} is set on line {} too; where they overlap, the later one wins", key, earlier),
           "join the two");
    }
  }

  std::string text_of(const YamlNode& node, std::string_view name) {
    if (node.kind == YamlNode::Kind::list || node.kind == YamlNode::Kind::map) {
      refuse(node.line, fmt::format("{} must be text", name), "put the value in single quotes");
    }
    return node.kind == YamlNode::Kind::scalar ? node.text : "";
  }

  void read_section(const YamlPair& section) {
    if (section.key == "auths") {
      if (!section.value.pairs.empty()) warn(section.line, "auths has no effect", "use configs.<host>.auth");
      return;
    }
    std::map<std::string, int> lines;
    for (const YamlPair* entry : pairs(section.value, section.key)) {
      const auto name = registry_name(*entry);
      if (!name) continue;
      note_repeat(lines, *name, entry->line);
      if (section.key == "mirrors") {
        checked_.registries.mirrors[*name] = read_mirror(*entry, *name);
      } else {
        checked_.registries.configs[*name] = read_config_entry(*entry, *name);
        config_lines_[*name] = entry->line;
      }
    }
  }

  // The name also becomes a folder's name, so no other character is allowed.
  std::optional<std::string> registry_name(const YamlPair& entry) {
    static const RE2 pattern(
        R"((?i)\s*(https?://)?((?:[a-z0-9][\w.-]{0,240}|\[[0-9a-f:.]{2,45}\])(?::\d{1,5})?)/?\s*)");
    if (entry.key == any_registry) return entry.key;
    std::string scheme;
    std::string name;
    if (!RE2::FullMatch(entry.key, pattern, &scheme, &name) || !parse_endpoint(name)) {
      warn(entry.line, "this key is not a registry's name, so its entry has no effect",
           R"(write host[:port] with no path, or "*" alone)");
      return std::nullopt;
    }
    if (name != entry.key) {
      warn(entry.line, "RKE2 would match no registry to this key", fmt::format("write {:?}", name));
    }
    return name;
  }

  RegistryMirror read_mirror(const YamlPair& entry, const std::string& name) {
    RegistryMirror mirror;
    for (const YamlPair* field : fields(entry.value, "mirrors." + name, {"endpoint", "rewrite"})) {
      if (field->key == "endpoint") mirror.endpoints = read_endpoints(field->value);
      if (field->key == "rewrite") mirror.rewrites = read_rewrites(field->value);
    }
    const auto own = parse_endpoint(name);
    if (!mirror.rewrites.empty() &&
        (mirror.endpoints.empty() || (mirror.endpoints.size() == 1 && own == mirror.endpoints.front()))) {
      warn(entry.line, fmt::format("the rewrites of {} have no effect: they never apply to the registry itself", name),
           "add an endpoint; the registry's own address counts as one if it ends in :443");
    }
    return mirror;
  }

  std::vector<RegistryEndpoint> read_endpoints(const YamlNode& node) {
    if (node.items.size() > most_endpoints) {
      refuse(node.line, fmt::format("more than {} endpoints", most_endpoints), "remove some");
      return {};
    }
    std::vector<RegistryEndpoint> endpoints;
    for (const YamlNode& item : node.kind == YamlNode::Kind::list ? node.items : std::vector{node}) {
      const std::string text = text_of(item, "an endpoint");
      if (trim(text).empty()) continue;
      const auto endpoint = parse_endpoint(text);
      if (!endpoint) {
        warn(item.line, "this endpoint is left out: " + endpoint.error().problem, endpoint.error().remedy);
      } else if (has_item(endpoints, *endpoint)) {
        warn(item.line, fmt::format("the endpoint {} is listed twice", endpoint->url()), "remove this one");
      } else {
        endpoints.push_back(*endpoint);
      }
    }
    return endpoints;
  }

  std::vector<RegistryRewrite> read_rewrites(const YamlNode& node) {
    if (node.pairs.size() > most_rewrites) {
      refuse(node.line, fmt::format("more than {} rewrites", most_rewrites), "join some into one pattern");
      return {};
    }
    std::vector<RegistryRewrite> rewrites;
    for (const YamlPair* pair : pairs(node, "rewrite")) {
      const std::string replacement = text_of(pair->value, "a replacement");
      if (const RE2 pattern(pair->key, RE2::Quiet); !pattern.ok()) {
        warn(pair->line, "this rewrite is left out: " + pattern.error().substr(0, pattern.error().find(':')),
             "write an RE2 pattern and its replacement, such as '^rancher/(.+)': 'mirror/rancher/$1'");
        continue;
      }
      if (std::erase_if(rewrites, [&](const RegistryRewrite& earlier) { return earlier.pattern == pair->key; }) > 0) {
        warn(pair->line, "this pattern is there twice; the later one wins", "remove one");
      }
      rewrites.push_back({.pattern = pair->key, .replacement = replacement});
    }
    return rewrites;
  }

  RegistryConfig read_config_entry(const YamlPair& entry, const std::string& name) {
    RegistryConfig config;
    for (const YamlPair* field : fields(entry.value, "configs." + name, {"auth", "tls"})) {
      if (field->value.kind == YamlNode::Kind::null) continue;
      if (field->key == "auth") config.auth = read_auth(*field);
      if (field->key == "tls") config.tls = read_tls(*field);
    }
    return config;
  }

  RegistryAuth read_auth(const YamlPair& section) {
    RegistryAuth auth;
    const std::map<std::string, std::string*> places{{"username", &auth.username},
                                                     {"password", &auth.password},
                                                     {"auth", &auth.auth},
                                                     {"identity_token", &auth.identity_token}};
    for (const YamlPair* field : fields(section.value, "auth", {"username", "password", "auth", "identity_token"})) {
      *places.at(field->key) = text_of(field->value, field->key);
      if (field->key == "auth" && !auth.auth.empty() && !contains(from_base64(auth.auth).value_or(""), ":")) {
        warn(field->line, "auth is not the base64 form of user:password", "set username and password instead");
      }
    }
    if (auth.username.empty() != auth.password.empty() && auth.identity_token.empty() && auth.auth.empty()) {
      warn(section.line, "auth has only one of username and password",
           "set both; a value that starts with # or ! needs single quotes");
    }
    return auth;
  }

  RegistryTls read_tls(const YamlPair& section) {
    RegistryTls tls;
    const std::map<std::string, fs::path*> places{
        {"ca_file", &tls.ca_file}, {"cert_file", &tls.cert_file}, {"key_file", &tls.key_file}};
    for (const YamlPair* field :
         fields(section.value, "tls", {"ca_file", "cert_file", "key_file", "insecure_skip_verify"})) {
      const std::string text = text_of(field->value, field->key);
      if (const auto place = places.find(field->key); place != places.end()) {
        *place->second = text;
        if (text.starts_with('/')) checked_.named_files.emplace(text, field->line);
        if (!text.empty() && !text.starts_with('/')) {
          warn(field->line, field->key + " is not an absolute path", "give the path of a PEM file, from /");
        }
      } else if (!text.empty()) {
        const Json flag = yaml_to_json({.kind = YamlNode::Kind::scalar, .text = text, .plain = true});
        if (!flag.is_boolean()) refuse(field->line, field->key + " must be true or false", "write one of the two");
        tls.insecure_skip_verify = flag == true;
      }
    }
    if (tls.cert_file.empty() != tls.key_file.empty()) {
      warn(section.line, "tls has only one of cert_file and key_file",
           "a client certificate needs both; the registry's own certificate goes in ca_file");
    }
    return tls;
  }

  // containerd knows no "*" for credentials, nor for a mirror's TLS settings.
  void review_wildcard() {
    const Registries& registries = checked_.registries;
    const RegistryConfig* wildcard = find_registry_config(registries, std::string(any_registry));
    if (!wildcard) return;
    if (wildcard->auth) {
      warn(config_lines_[std::string(any_registry)],
           R"(containerd does not use the credentials under "*"; only the runtime's pull does)",
           "repeat them under each registry's or mirror's host");
    }
    std::set<std::string> unreached;
    for (const auto& [name, mirror] : registries.mirrors) {
      for (const RegistryEndpoint& endpoint : mirror.endpoints) {
        if (endpoint.scheme == "https" && !registries.configs.contains(endpoint.host)) unreached.insert(endpoint.host);
      }
    }
    if (wildcard->tls && !unreached.empty()) {
      warn(config_lines_[std::string(any_registry)],
           R"(containerd does not use the TLS settings under "*" for mirrors)",
           fmt::format("repeat them under {}", fmt::join(unreached, ", ")));
    }
  }

  // `configs` goes by the host that is called. People write the mirrored name there, or leave out the mirror's port.
  void review_config_keys() {
    const Registries& registries = checked_.registries;
    std::set<std::string> called;
    std::map<std::string, std::string> meant;  // A key, and the mirror without settings that it may be meant for.
    for (const auto& [name, mirror] : registries.mirrors) {
      for (const RegistryEndpoint& endpoint : mirror.endpoints) {
        called.insert(endpoint.host);
        if (registries.configs.contains(endpoint.host) || is_docker_hub(endpoint.host)) continue;
        meant.emplace(name, endpoint.host);
        meant.emplace(endpoint.host.substr(0, endpoint.host.rfind(':')), endpoint.host);
      }
    }
    for (const auto& [key, config] : registries.configs) {
      // A login to Docker Hub is usual beside an open mirror, as the fallback is rate-limited.
      const bool matters = config.tls || (config.auth && !is_docker_hub(key));
      if (!matters || key == any_registry || called.contains(key) || !meant.contains(key)) continue;
      warn(config_lines_[key], fmt::format("the settings of {} do not apply to the mirror {}", key, meant[key]),
           fmt::format("if they are meant for the mirror, write {0:?} as the key; if not, add `{0:?}: {{}}` to configs",
                       meant[key]));
    }
  }

  std::string file_;
  CheckedRegistries checked_;
  std::map<std::string, int> config_lines_;
};

}  // namespace

CheckedRegistries parse_registries(std::string_view text, const std::string& file) {
  return RegistriesReader(file).read(text);
}

CheckedRegistries check_registries(const Root& root, const fs::path& path) {
  if (path.empty()) return {};
  const auto text = read_if_present(root / path, YamlLimits{}.bytes);
  if (!text) return {.errors = {text.error()}};
  return parse_registries(text->value_or(""), path);
}

Result<Registries> read_registries(const Root& root, const fs::path& path) {
  CheckedRegistries checked = check_registries(root, path);
  if (!checked.errors.empty()) return fail(checked.errors.front());
  return std::move(checked.registries);
}

}  // namespace podstage
