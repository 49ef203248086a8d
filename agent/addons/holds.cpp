#include "addons/holds.h"

#include <re2/re2.h>

#include "addons/objects.h"
#include "addons/package.h"
#include "node/pods/document.h"

namespace podstage {
namespace {

const std::string system_prefix = "kube-system/";

// The network chart that is installed, and that these settings would uninstall.
std::optional<Error> hold_on_network(const ChartChoice& choice, const NodeConfig& config, const ChartFacts& facts) {
  for (const auto& [key, chart] : facts.charts) {
    const std::string name = text_at(chart, "/metadata/name");
    if (config.settings.charts.allow_cni_uninstall || !is_network_chart(name) || !has_item(choice.disabled(), name) ||
        text_at(chart, "/metadata/annotations/objectset.rio.cattle.io~1owner-name") != name || is_being_deleted(chart))
      continue;
    return Error{config.settings.origin(has_item(config.settings.disable, name) ? "disable" : "cni"),
                 fmt::format("the pods' network is left as it is, as this server's settings would uninstall {}", name),
                 "give all servers the same `cni` and `disable`; or set podstage-allow-cni-uninstall: true"};
  }
  return std::nullopt;
}

std::optional<Error> hold_for_servers(const Version& own, const ChartFacts& facts) {
  for (auto [server, version] : facts.servers) {
    if (version.revision == 0) version.revision = own.revision;
    if (version == own) continue;
    return Error{
        .problem = fmt::format("the charts of {} wait, as the server {} runs {}", own.text(), server, version.text()),
        .remedy = version > own ? "upgrade this server" : "upgrade that server, or delete its Node if it is gone"};
  }
  return std::nullopt;
}

}  // namespace

Result<ChartFacts> ChartFacts::read(const KubeClient& client, const NodeConfig& config, const std::stop_token& stop) {
  ChartFacts facts;
  for (Json& chart : TRY(list_objects(client, "/apis/helm.cattle.io/v1/namespaces/kube-system/helmcharts", stop)))
    facts.charts.emplace(key_of(chart), std::move(chart));
  const auto made = [](const Json& object) {
    return parse_time(text_at(object, "/metadata/creationTimestamp")).value_or(WallClock::now());
  };
  const auto defined =
      made(TRY(client.get("/apis/apiextensions.k8s.io/v1/customresourcedefinitions/helmcharts.helm.cattle.io", stop)));
  for (const Json& node :
       TRY(list_objects(client, "/api/v1/nodes?labelSelector=node-role.kubernetes.io/control-plane", stop))) {
    static const RE2 pattern(R"(v1\.(\d+)\.(\d+)(?:\+rke2r(\d+))?.*)");
    facts.predates_charts |= made(node) + std::chrono::minutes(2) < defined;
    Version version;
    std::string revision;
    const std::string name = text_at(node, "/metadata/name");
    if (name == config.host.node_name || !RE2::FullMatch(text_at(node, "/status/nodeInfo/kubeletVersion"), pattern,
                                                         &version.minor, &version.patch, &revision))
      continue;
    version.revision = parse_integer<int>(revision).value_or(0);
    facts.servers[name] = version;
  }
  return facts;
}

std::optional<Error> hold_on_chart(const std::string& name, const Json& wanted, const ChartChoice& choice,
                                   const NodeConfig& config, const ChartFacts& facts) {
  const auto found = facts.charts.find(system_prefix + name);
  const Json present = found != facts.charts.end() ? found->second : Json();
  if (text_at(present, "/spec/chartContent") == text_at(wanted, "/spec/chartContent")) return std::nullopt;
  if (const auto hold = hold_on_network(choice, config, facts); hold && is_network_chart(name)) return hold;
  if (has_item(choice.disabled(), name)) return std::nullopt;
  const auto is_bundled = [&](const std::string& file) {
    return facts.charts.contains(system_prefix + fs::path(file).stem().native());
  };
  if (facts.predates_charts && !config.settings.origin("cni") && std::ranges::none_of(choice.files(), is_bundled)) {
    return Error{.problem =
                     "the bundled charts are not installed, as this cluster has run without them, and may have a "
                     "network of its own",
                 .remedy =
                     "set `cni` to none, or to the plugin that you want; name the other charts that you do not want in "
                     "`disable`"};
  }
  if (const auto hold = hold_for_servers(config.release.version, facts)) return hold;
  if (config.settings.allow_version_skew || !is_older_version(chart_version(wanted), chart_version(present)))
    return std::nullopt;
  return Error{.problem = fmt::format("the chart {} stays at {}, as this server has the older {}", name,
                                      chart_version(present), chart_version(wanted)),
               .remedy = "upgrade this server; to go back on purpose, set podstage-allow-version-skew: true"};
}

}  // namespace podstage
