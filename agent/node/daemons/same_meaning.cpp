#include "base/json.h"
#include "node/daemons/daemon.h"
#include "node/daemons/toml_file.h"
#include "node/pods/document.h"

namespace podstage {
namespace {

// Go writes out the fields that nobody has set.
Json without_zero_values(const Json& value) {
  if (!value.is_object()) return value;
  Json kept = Json::object();
  for (const auto& [key, child] : value.items()) {
    Json rest = without_zero_values(child);
    if (!rest.empty() && rest != "0s" && rest != "0") kept[key] = std::move(rest);
  }
  return kept;
}

}  // namespace

bool means_the_same(const ManagedFile& wanted, const std::string& found) {
  if (found == wanted.content) return true;
  if (wanted.path.extension() != ".toml") {
    const Json document = read_document(found);
    return document.is_object() && without_zero_values(document) == without_zero_values(read_document(wanted.content));
  }
  // In podstage's own file the first comment counts too.
  if (found.starts_with(generated_by_podstage) && wanted.path.filename() == "config.toml") return false;
  const auto ours = parse_toml({.text = wanted.content});
  const auto theirs = parse_toml({.text = found});
  // containerd tries a registry's mirrors in the order of their tables.
  const auto hosts_in_order = [](const toml::table& top) {
    std::map<toml::source_index, std::string> hosts;
    if (const toml::table* table = top["host"].as_table()) {
      for (const auto& [url, host] : *table) hosts[host.source().begin.line] = url.str();
    }
    Strings urls;
    for (const auto& [line, url] : hosts) urls.push_back(url);
    return urls;
  };
  return ours && theirs && *ours == *theirs && hosts_in_order(*ours) == hosts_in_order(*theirs);
}

}  // namespace podstage
