#include "helm/changes.h"

#include "addons/holds.h"
#include "addons/objects.h"
#include "addons/package.h"
#include "node/pods/document.h"

namespace podstage {
namespace {

// Empty if Helm would do the same.
std::string difference_between(const Json& present, const Json& wanted) {
  if (text_at(present, "/spec/chartContent") != text_at(wanted, "/spec/chartContent"))
    return fmt::format("{} -> {}", chart_version(present), chart_version(wanted));
  Strings keys;
  const Json set = value_at(wanted, "/spec/set");
  for (const auto& [key, value] : set.items()) {
    if (value_at(present, "/spec/set/" + key) != value) keys.push_back(key);
  }
  const Json before = value_at(present, "/spec/set");
  for (const auto& [key, value] : before.items()) {
    if (key.starts_with("global.") && !set.contains(key)) keys.push_back(key);
  }
  return keys.empty() ? "" : "for " + abridged(keys);
}

}  // namespace

ChartPlan plan_charts(const Root& root, const NodeConfig& config, const KubeClient& client,
                      const std::stop_token& stop) {
  if (!config.is_server()) return {};
  const Charts staged = staged_charts(root, config.layout());
  const auto asked = root.is_host() ? ChartFacts::read(client, config, stop) : fail("");
  const ChartFacts facts = asked.value_or(ChartFacts{staged});
  const ChartChoice choice(root, config, facts.charts);
  const Charts wanted = choice.charts().value_or(Charts{});
  const bool is_unpacked = path_exists(root / (config.runtime_folder() / "charts"));
  ChartPlan plan;
  const auto add = [&](const Json& chart, const Json& coming, const std::string& action, const std::string& detail) {
    const std::string name = text_at(chart, "/metadata/name");
    if (path_exists(root / (config.layout().manifests() / (name + ".yaml.skip"))) && !has_item(choice.disabled(), name))
      return;
    plan.changes.push_back({name, action, detail});
    if (const auto hold = hold_on_chart(name, coming, choice, config, facts)) add_once(plan.notes, *hold);
  };
  for (const auto& [key, chart] : wanted) {
    const auto present = facts.charts.find(key);
    if (present == facts.charts.end()) {
      add(chart, chart, "install", chart_version(chart));
    } else if (const std::string detail = difference_between(present->second, chart); !detail.empty()) {
      add(chart, chart, "upgrade", detail);
    }
  }
  for (const auto& [key, chart] : facts.charts) {
    const std::string name = text_at(chart, "/metadata/name");
    if (wanted.contains(key) || !(staged.contains(key) || has_item(choice.files(), name + ".yaml"))) continue;
    if (has_item(choice.disabled(), name) || has_item(choice.files(), name + ".yaml")) {
      add(chart, {}, "uninstall", "");
    } else if (!is_unpacked) {
      add(chart, chart, "upgrade",
          fmt::format("{} -> that of {}", chart_version(chart), config.release.version.text()));
    }
  }
  for (const Addon& addon : find_addons(root, config.layout(), choice.disabled()).all) {
    if (!asked || has_item(choice.files(), addon.name + ".yaml")) continue;
    for (const ManifestObject& object : read_addon(root, {.files = addon.disabled}).objects) {
      if (is_helm_chart(object.json) && !staged.contains(key_of(object.json)) &&
          !Objects(client, stop).find(object.json).value_or(Json()).is_null())
        plan.changes.push_back({text_at(object.json, "/metadata/name"), "uninstall"});
    }
  }
  if (!is_unpacked) {
    plan.notes.push_back({.problem = fmt::format("the charts of {} are not known yet, as its runtime is not unpacked",
                                                 config.release.version.text()),
                          .remedy = fmt::format("to see each, first run `podstage preload --release {}`",
                                                config.release.version.text())});
  }
  return plan;
}

}  // namespace podstage
