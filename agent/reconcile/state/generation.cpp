#include "reconcile/state/generation.h"

#include "base/crypto.h"
#include "base/json.h"
#include "reconcile/state/stored_json.h"

namespace podstage {
namespace {

constexpr std::array release_images{
    std::pair{"runtime", &Release::runtime},
    std::pair{"kubernetes", &Release::kubernetes},
    std::pair{"etcd", &Release::etcd},
    std::pair{"pause", &Release::pause},
    std::pair{"cloud_provider", &Release::cloud_provider},
};

// No part of a fingerprint, and absent from the generations of podstage 0.1.
constexpr std::array add_on_images{
    std::pair{"service_lb", &Release::service_lb},
    std::pair{"helm_job", &Release::helm_job},
};

template <class Parsed>
auto stored_value(Parsed parsed, const Json& json) {
  if (!parsed) throw Json::other_error::create(0, json.dump() + " is not valid here", &json);
  return std::move(*parsed);
}

// The images too, so that a podstage with another release table still builds the same node.
Json release_json(const Release& release) {
  Json json{{"version", release.version.text()}};
  for (const auto& [name, image] : release_images) json[name] = (release.*image).canonical();
  return json;
}

Release read_release(const Json& json) {
  Release release{.version = stored_value(parse_version(json.at("version").get<std::string>()), json)};
  for (const auto& [name, image] : release_images) {
    release.*image = stored_value(parse_reference(json.at(name).get<std::string>()), json);
  }
  for (const auto& [name, image] : add_on_images) {
    release.*image = json.contains(name) ? stored_value(parse_reference(json[name].get<std::string>()), json)
                                         : nearest_release(release.version).*image;
  }
  return release;
}

Json host_json(const HostFacts& host) {
  Json json{{"base_name", host.base_name}, {"node_name", host.node_name}};
  for (const IpAddress& address : host.addresses) json["addresses"].push_back(address.text());
  if (host.etcd_user) json["etcd_user"] = {{"uid", host.etcd_user->user}, {"gid", host.etcd_user->group}};
  return json;
}

HostFacts read_host(const Json& json) {
  HostFacts host{.base_name = json.at("base_name"), .node_name = json.at("node_name")};
  for (const Json& address : json.at("addresses")) {
    host.addresses.push_back(stored_value(parse_address(address.get<std::string>()), address));
  }
  if (json.contains("etcd_user")) host.etcd_user = Owner{json["etcd_user"].at("uid"), json["etcd_user"].at("gid")};
  return host;
}

Json spec_json_without_settings(const NodeSpec& spec) {
  return {{"release", release_json(spec.release)},
          {"host", host_json(spec.host)},
          {"proxies", Json(as_pairs(spec.proxies))},
          {"daemons", spec.daemons}};
}

}  // namespace

NodeConfig NodeSpec::config() const {
  return {.role = merged.role,
          .settings = interpret(merged).settings,
          .release = release,
          .host = host,
          .proxies = proxies};
}

const Daemon* NodeSpec::daemon(std::string_view name) const {
  const auto found = std::ranges::find_if(daemons, [&](const Daemon& one) { return one.name == name; });
  return found == daemons.end() ? nullptr : &*found;
}

std::string NodeSpec::settings_fingerprint() const {
  Json json = spec_json_without_settings(*this);
  json["role"] = name_of(merged.role);
  for (const auto& [key, setting] : merged.settings) {
    // The release counts by itself, so naming the one that runs changes nothing.
    if (key == "podstage-release") continue;
    for (const Value& value : setting.values) json["settings"][key].push_back(value.text);
  }
  return sha256_hex(pretty_json(json));
}

std::string NodeSpec::fingerprint() const {
  Sha256 files;
  for (const auto& [path, digest] : mounted_files.value_or(FileDigests{})) files.update(path.native() + '\0' + digest);
  return settings_fingerprint() + '-' + files.finish();
}

bool NodeSpec::gives_same_node(const NodeSpec& other) const {
  const bool same_files = !mounted_files || !other.mounted_files || mounted_files == other.mounted_files;
  return same_files && settings_fingerprint() == other.settings_fingerprint();
}

FileDigests NodeSpec::operator_files() const {
  FileDigests files = mounted_files.value_or(FileDigests{});
  for (const Daemon& each : daemons) {
    for (const OperatorFile& file : each.operator_files) files[file.path] = file.digest;
  }
  return files;
}

void to_json(Json& json, const Generation& generation) {
  json = spec_json_without_settings(generation.spec);
  for (const auto& [name, image] : add_on_images) json["release"][name] = (generation.spec.release.*image).canonical();
  json["number"] = generation.number;
  json["time"] = generation.time;
  json["reason"] = generation.reason;
  json["release_source"] = generation.spec.release_source;
  json["settings"] = generation.spec.merged;
  if (generation.spec.mounted_files) json["mounted_files"] = *generation.spec.mounted_files;
}

void from_json(const Json& json, Generation& generation) {
  generation.number = json.at("number");
  generation.time = json.at("time");
  generation.reason = json.at("reason");
  NodeSpec& spec = generation.spec;
  json.at("settings").get_to(spec.merged);
  spec.release = read_release(json.at("release"));
  spec.release_source = json.at("release_source");
  spec.host = read_host(json.at("host"));
  spec.proxies = as_environment(json.at("proxies").get<KeyValues>());
  json.at("daemons").get_to(spec.daemons);
  if (json.contains("mounted_files")) spec.mounted_files = json["mounted_files"].get<FileDigests>();
}

}  // namespace podstage
