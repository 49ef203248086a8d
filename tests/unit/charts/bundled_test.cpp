#include "addons/holds.h"
#include "addons/objects.h"
#include "helm/standing.h"
#include "support/test_node.h"

namespace podstage::test {
namespace {

// Its version stands beside the content, which is no package.
Json bundled_chart(const std::string& name, const std::string& version = "1.0.0") {
  Json chart = bare_object("helm.cattle.io/v1", "HelmChart", "kube-system", name);
  chart["metadata"]["annotations"] = {{"rke2.cattle.io/inject-cluster-config", "true"},
                                      {"objectset.rio.cattle.io/owner-name", name}};
  chart["spec"] = {{"chartContent", "of " + version}, {"version", version}};
  return chart;
}

struct BundledRig {
  TestNode node;
  NodeConfig config;
  ChartFacts facts;

  ChartChoice choose(std::string_view yaml, Version version = {34, 10}) {
    config = node.configure(yaml);
    config.release.version = version;
    for (const std::string name : {"rke2-canal", "rke2-calico", "rke2-calico-crd", "rke2-multus", "rke2-coredns",
                                   "rke2-ingress-nginx", "rke2-traefik", "harvester-csi-driver"}) {
      node.write(config.runtime_folder() / "charts" / (name + ".yaml"), bundled_chart(name).dump());
    }
    return {node.root(), config, facts.charts};
  }
  void install(const Json& chart) { facts.charts[key_of(chart)] = chart; }
  std::string hold(const ChartChoice& choice, const std::string& name, const Json& wanted) const {
    return hold_on_chart(name, wanted, choice, config, facts).value_or(Error{}).problem;
  }
};

std::string names_of(const ChartChoice& choice) {
  Strings names;
  for (const auto& [key, chart] : must(choice.charts())) names.push_back(chart["metadata"]["name"]);
  return join(names, " ");
}

}  // namespace

TEST_CASE_METHOD(BundledRig, "The settings choose the charts", "[charts]") {
  const auto [yaml, names] = GENERATE(table<std::string, std::string>({
      {"", "rke2-canal rke2-coredns rke2-ingress-nginx"},
      {"{cni: [multus, calico], ingress-controller: traefik}",
       "rke2-calico rke2-calico-crd rke2-coredns rke2-multus rke2-traefik"},
      {"{cni: none, ingress-controller: none, disable: rke2-coredns, cloud-provider-name: harvester}",
       "harvester-csi-driver"},
  }));
  CHECK(names_of(choose(yaml)) == names);
}

TEST_CASE_METHOD(BundledRig, "From 1.36 a new cluster gets traefik, and an old one keeps its ingress", "[charts]") {
  CHECK(names_of(choose("cni: none", {36, 0})) == "rke2-coredns rke2-traefik");
  install(bundled_chart("rke2-ingress-nginx"));
  CHECK(names_of(choose("cni: none", {36, 0})) == "rke2-coredns rke2-ingress-nginx");
}

TEST_CASE_METHOD(BundledRig, "A HelmChart gets the cluster's values, and no empty one", "[charts]") {
  const ChartChoice choice = choose("{cluster-cidr: '10.1.0.0/16', cluster-domain: site.example}");
  Json chart = bundled_chart("own");
  CHECK(choice.injected(chart)["spec"]["set"] ==
        R"({"global.clusterCIDR": "10.1.0.0/16", "global.clusterCIDRv4": "10.1.0.0/16",
      "global.clusterDNS": "10.43.0.10", "global.clusterDomain": "site.example", "global.prime.enabled": "false",
      "global.rke2DataDir": "/var/lib/rancher/rke2", "global.serviceCIDR": "10.43.0.0/16",
      "global.systemDefaultIngressClass": "ingress-nginx"})"_json);
  chart["metadata"]["annotations"]["rke2.cattle.io/inject-cluster-config"] = "false";
  CHECK(choice.injected(chart) == chart);
}

TEST_CASE_METHOD(BundledRig, "Staging writes once, and keeps an operator's file of the same name", "[charts]") {
  const ChartChoice choice = choose("");
  const fs::path folder = config.layout().manifests();
  node.write(folder / "rke2-coredns.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: mine}}");
  must(choice.stage());
  const auto before = node.snapshot(folder);
  must(choice.stage());
  CHECK(node.snapshot(folder) == before);
  CHECK(staged_charts(node.root(), config.layout()) == must(choice.charts()));
  CHECK_THAT(node.read(folder / must(list_directory(node / folder)).at(2)), Contains("mine"));
}

TEST_CASE_METHOD(BundledRig, "Another network neither comes nor goes without the override", "[charts]") {
  install(bundled_chart("rke2-calico"));
  CHECK_THAT(hold(choose(""), "rke2-calico", {}), Contains("would uninstall rke2-calico"));
  CHECK_THAT(hold(choose(""), "rke2-canal", bundled_chart("rke2-canal")), Contains("would uninstall rke2-calico"));
  CHECK(hold(choose(""), "rke2-coredns", bundled_chart("rke2-coredns")).empty());
  CHECK(hold(choose("podstage-allow-cni-uninstall: true"), "rke2-calico", {}).empty());
}

TEST_CASE_METHOD(BundledRig, "New charts wait for all servers, and older ones for the operator", "[charts]") {
  install(bundled_chart("rke2-coredns", "1.9.0"));
  const auto hold_on = [&](const std::string& version, std::string_view yaml = "") {
    return hold(choose(yaml), "rke2-coredns", bundled_chart("rke2-coredns", version));
  };
  facts.servers["two"] = {34, 9};
  CHECK_THAT(hold_on("1.10.0"), Contains("the server two runs v1.34.9"));
  CHECK(hold_on("1.9.0").empty());
  facts.servers["two"] = {34, 10, 0};
  CHECK(hold_on("1.10.0").empty());
  CHECK_THAT(hold_on("1.8.0"), Contains("stays at 1.9.0"));
  CHECK(hold_on("1.8.0", "podstage-allow-version-skew: true").empty());
}

TEST_CASE_METHOD(BundledRig, "A cluster that has run without charts gets them only once `cni` is set", "[charts]") {
  facts.predates_charts = true;
  CHECK_THAT(hold(choose(""), "rke2-canal", bundled_chart("rke2-canal")), Contains("a network of its own"));
  CHECK(hold(choose("cni: none"), "rke2-coredns", bundled_chart("rke2-coredns")).empty());
}

TEST_CASE("A HelmChartConfig that does less than it says is a finding", "[charts]") {
  Json chart = bundled_chart("a");
  chart["spec"]["set"]["global.clusterDomain"] = "cluster.local";
  const auto finding = [&](const std::string& values, const Json& of) {
    const auto all = review_chart_config({{"metadata", chart["metadata"]}, {"spec", {{"valuesContent", values}}}}, of);
    return all.empty() ? "" : all.front().problem;
  };
  CHECK(finding("global: {other: 1}", chart).empty());
  CHECK_THAT(finding("global: {clusterDomain: x}", chart), Contains("no effect on global.clusterDomain"));
  CHECK_THAT(finding("a: 1\nb: [", chart), Contains("valuesContent:2"));
  CHECK_THAT(finding("", {}), Contains("no HelmChart"));
}

}  // namespace podstage::test
