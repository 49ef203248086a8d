#include "addons/bundled.h"

#include <set>

#include "base/managed_file.h"
#include "base/yaml/yaml.h"
#include "config/release/differences.h"
#include "config/settings/quantities.h"
#include "node/pods/document.h"

namespace podstage {
namespace {

bool is_packaged_chart(const ManifestObject& object) {
  return is_helm_chart(object.json) && !text_at(object.json, "/spec/chartContent").empty();
}

Strings ingress_for(const NodeConfig& config, const Charts& present) {
  if (!config.settings.charts.ingress.empty()) return config.settings.charts.ingress;
  if (!since::traefik_by_default.covers(config.release.version)) return {"ingress-nginx"};
  for (const std::string& name : ingress_controllers) {
    const auto chart = present.find("kube-system/rke2-" + name);
    if (chart == present.end()) continue;
    const std::string first = text_at(chart->second, "/spec/set/global.systemDefaultIngressClass");
    return {first.empty() ? name : first};
  }
  return {"traefik"};
}

KeyValues cluster_values(const NodeConfig& config, const std::string& ingress) {
  const auto ranges_of = [&](bool v6) {
    Cidrs ranges = config.cluster_cidrs();
    std::erase_if(ranges, [&](const Cidr& range) { return contains(range.text(), ":") != v6; });
    return comma_joined(ranges);
  };
  const Settings& settings = config.settings;
  KeyValues values{{"clusterCIDR", comma_joined(config.cluster_cidrs())},
                   {"clusterCIDRv4", ranges_of(false)},
                   {"clusterCIDRv6", ranges_of(true)},
                   {"serviceCIDR", comma_joined(config.service_cidrs())},
                   {"clusterDNS", comma_joined(config.cluster_dns())},
                   {"clusterDomain", settings.cluster_domain},
                   {"rke2DataDir", settings.layout.data_dir},
                   {"systemDefaultRegistry", settings.system_default_registry},
                   {"cattle.systemDefaultRegistry", settings.system_default_registry},
                   {"systemDefaultIngressClass", ingress}};
  if (since::prime_chart_value.covers(config.release.version))
    values.emplace_back("prime.enabled", fmt::to_string(settings.charts.prime));
  return values;
}

// RKE2 spells the same objects in another way.
bool means_the_same(const std::string& one, const std::string& other) {
  if (one == other) return true;
  const auto these = parse_manifest(one, {});
  const auto those = parse_manifest(other, {});
  return these && those && std::ranges::equal(*these, *those, {}, &ManifestObject::json, &ManifestObject::json);
}

// An operator's own file may have the name of a bundled one.
bool is_operators_file(const fs::path& place) {
  const auto objects = parse_manifest(read_file(place).value_or(""), place);
  return !objects || !std::ranges::all_of(*objects, is_packaged_chart);
}

}  // namespace

std::string key_of(const Json& object) {
  const std::string space = text_at(object, "/metadata/namespace");
  return fmt::format("{}/{}", space.empty() ? "default" : space, text_at(object, "/metadata/name"));
}

Charts staged_charts(const Root& root, const Layout& layout) {
  std::set<std::string> bundled;
  for (const std::string& runtime : list_directory(root / layout.runtimes()).value_or(Strings{})) {
    const Strings files = list_directory(root / (layout.runtimes() / runtime / "charts")).value_or(Strings{});
    bundled.insert(files.begin(), files.end());
  }
  Charts charts;
  for (const std::string& file : bundled) {
    for (ManifestObject& object : read_addon(root, {.files = {layout.manifests() / file}}).objects) {
      if (is_packaged_chart(object)) charts.emplace(key_of(object.json), std::move(object.json));
    }
  }
  return charts;
}

ChartChoice::ChartChoice(const Root& root, const NodeConfig& config, const Charts& present)
    : root_(root),
      config_(config),
      files_(list_directory(root / (config.runtime_folder() / "charts")).value_or(Strings{})),
      disabled_(disabled_manifests(config.settings)) {
  const Strings ingress = ingress_for(config, present);
  for (const std::string& name : ingress_controllers) {
    if (!has_item(ingress, name)) disabled_.insert(disabled_.end(), {"rke2-" + name, "rke2-" + name + "-crd"});
  }
  values_ = cluster_values(config, ingress.front());
}

bool ChartChoice::needs_cluster(const NodeConfig& config) {
  return config.settings.charts.ingress.empty() && since::traefik_by_default.covers(config.release.version);
}

Json ChartChoice::injected(Json object) const {
  const bool is_usual = parse_go_bool(value_of(config_.environment, "RKE2_INJECT_CLUSTER_CONFIG"))
                            .value_or(!since::chart_values_by_annotation_only.covers(config_.release.version));
  const auto is_asked = parse_go_bool(text_at(object, "/metadata/annotations/rke2.cattle.io~1inject-cluster-config"));
  if (!is_helm_chart(object) || !is_asked.value_or(is_usual) || !object.value("spec", Json()).is_object())
    return object;
  Json& set = object["spec"]["set"];
  for (const auto& [name, value] : values_) {
    const std::string key = "global." + name;
    if ((set.is_null() || set.is_object()) && (!value.empty() || set.contains(key))) set[key] = value;
  }
  return object;
}

Result<std::string> ChartChoice::content_of(const std::string& file) const {
  const std::string text = TRY(read_file(root_ / (config_.runtime_folder() / "charts" / file)));
  Strings documents;
  for (const ManifestObject& object : parse_manifest(text, file).value_or(ManifestObjects{}))
    documents.push_back(to_yaml(injected(object.json)));
  return documents.empty() ? text : join(documents, "---\n");
}

Result<Charts> ChartChoice::charts() const {
  Charts charts;
  for (const fs::path file : files_) {
    if (has_item(disabled_, file.stem())) continue;
    for (const ManifestObject& object : TRY(parse_manifest(TRY(content_of(file)), file))) {
      if (is_helm_chart(object.json)) charts[key_of(object.json)] = object.json;
    }
  }
  return charts;
}

Result<> ChartChoice::stage() const {
  for (const fs::path file : files_) {
    if (has_item(disabled_, file.stem())) continue;
    std::string content = TRY(content_of(file));
    const ManagedFile copy{config_.layout().manifests() / file, std::move(content), 0644};
    if (const auto present = read_file(root_ / copy.path); present && means_the_same(*present, copy.content)) continue;
    if (const fs::path place = root_ / copy.path; is_operators_file(place))
      TRY(rename_synced(place, fmt::format("{}.replaced-{}", place, WallClock::to_time_t(WallClock::now()))));
    TRY(ensure_file(root_, copy));
  }
  return {};
}

Result<> ChartChoice::unstage(const std::string& file) const {
  const fs::path place = root_.entry(config_.layout().manifests() / file);
  return is_operators_file(place) ? Result<>{} : remove_path(place);
}

}  // namespace podstage
