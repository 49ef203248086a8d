#include "config/settings/chart_settings.h"

#include "base/json.h"
#include "config/settings/value_reader.h"

namespace podstage {
namespace {

void read_controller_argument(ValueReader& reader, const Argument& argument, ChartSettings& charts) {
  const auto complain = [&](std::string_view problem, std::string remedy) {
    reader.report(Severity::warning, argument.key, argument.origin, fmt::format("{} {}", argument.name, problem),
                  std::move(remedy));
  };
  const Json json = parse_json(argument.value, {}).value_or(Json());
  if (argument.name == "default-job-image") {
    const auto image = parse_reference(argument.value);
    if (!image) return complain("is not the name of an image, so it is ignored", "write it as REGISTRY/NAME:TAG");
    charts.job_image = *image;
    charts.job_image_text = argument.value;
  } else if (argument.name == "job-resources") {
    if (!json.is_object())
      return complain("is not a JSON object, so it is ignored", R"(write {"limits": {"cpu": "1"}})");
    charts.job_resources = argument.value;
  } else if (argument.name == "job-tolerations") {
    if (!json.is_array()) return complain("is not a JSON list, so it is ignored", R"(write [{"operator": "Exists"}])");
    charts.job_tolerations = argument.value;
  } else {
    complain("has no effect", "remove it; only default-job-image, job-resources and job-tolerations are read");
  }
}

}  // namespace

void read_charts(ValueReader& reader, Settings& settings) {
  ChartSettings& charts = settings.charts;
  for (const Value& item : reader.pieces("ingress-controller", Severity::warning)) {
    if (item.text == "none" || has_item(ingress_controllers, item.text)) {
      charts.ingress.push_back(item.text);
    } else {
      reader.reject(Severity::warning, "ingress-controller", item,
                    "is not a controller that RKE2 has, so it is ignored", "name ingress-nginx, traefik or none");
    }
  }
  charts.prime = reader.flag("prime");
  charts.allow_cni_uninstall = reader.flag("podstage-allow-cni-uninstall");
  for (const Argument& argument : read_arguments(reader, "helm-controller-arg"))
    read_controller_argument(reader, argument, charts);
  if (const auto image = read_image(reader, "helm-job-image")) {
    charts.job_image = image;
    charts.job_image_text = reader.text("helm-job-image");
  }
}

Strings disabled_manifests(const Settings& settings) {
  Strings names = settings.disable;
  const Strings chosen = settings.cni.empty() ? Strings{"canal"} : settings.cni;
  for (const std::string& plugin : network_plugins) {
    if (!has_item(chosen, plugin)) names.insert(names.end(), {"rke2-" + plugin, "rke2-" + plugin + "-crd"});
  }
  if (!has_item(chosen, "multus")) names.emplace_back("rke2-multus");
  if (settings.cloud_provider_name != "rancher-vsphere")
    names.insert(names.end(), {"rancher-vsphere-cpi", "rancher-vsphere-csi"});
  if (settings.cloud_provider_name != "harvester")
    names.insert(names.end(), {"harvester-cloud-provider", "harvester-csi-driver"});
  names.emplace_back("rke2-kube-proxy");
  return names;
}

bool is_network_chart(std::string_view name) {
  if (name.ends_with("-crd")) name.remove_suffix(4);
  return name.starts_with("rke2-") && (has_item(network_plugins, name.substr(5)) || name == "rke2-multus");
}

}  // namespace podstage
