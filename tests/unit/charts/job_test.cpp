#include "helm/job.h"
#include "addons/objects.h"
#include "base/crypto.h"
#include "node/pods/document.h"
#include "support/checks.h"

namespace podstage::test {
namespace {

constexpr Version labelling_release{34, 10};

ChartInputs chart_with(const Json& spec, const Json& config = {}) {
  ChartInputs inputs;
  inputs.chart = bare_object("helm.cattle.io/v1", "HelmChart", "kube-system", "traefik");
  inputs.chart["spec"] = spec;
  if (!config.is_null()) inputs.config["spec"] = config;
  return inputs;
}

ChartJob job_of(const ChartInputs& inputs, Version release = labelling_release) {
  return ChartJob::of(inputs,
                      {.release = release, .image = "rancher/klipper-helm:latest", .resources = Json::object()});
}

}  // namespace

TEST_CASE("A value of `set` stays text unless it is a number, a boolean or null", "[charts]") {
  const Json spec = R"({"chart": "a", "set": {"a": 1, "b": "TrUe", "c": "1", "d": "x,y\\,z\\\\,"}})"_json;
  CHECK(
      value_at(job_of(chart_with(spec)).job, "/spec/template/spec/containers/0/args") ==
      Strings{"install", "--set", "a=1", "--set", "b=TrUe", "--set-string", "c=1", "--set-string", R"(d=x\,y\,z\\\,)"});
}

TEST_CASE("An older release's hash covers the content and the values, and a newer one's the pod too", "[charts]") {
  const auto changes_hash = [](const Json& change, Version release) {
    Json spec{{"chart", "a"}};
    const std::string before = job_of(chart_with(spec), release).config_hash();
    spec.update(change);
    return job_of(chart_with(spec), release).config_hash() != before;
  };
  for (const Version release : {Version{34, 3}, Version{34, 9}, labelling_release}) {
    CHECK(changes_hash({{"valuesContent", "a: 1"}}, release));
    CHECK(changes_hash({{"chartContent", "abcd"}}, release));
    CHECK(changes_hash({{"version", "2"}}, release) == (release == labelling_release));
  }
}

TEST_CASE("A Secret with values counts in the hash, unless its updates are to be ignored", "[charts]") {
  const bool is_ignored = GENERATE(false, true);
  ChartInputs inputs = chart_with(
      {{"chart", "a"}}, {{"valuesSecrets", {{{"name", "s"}, {"keys", {"k"}}, {"ignoreUpdates", is_ignored}}}}});
  const ChartJob before = job_of(inputs);
  inputs.secrets["s"]["data"]["k"] = "YQ==";
  CHECK((job_of(inputs).config_hash() == before.config_hash()) == is_ignored);
  CHECK(text_at(before.job, "/spec/template/spec/volumes/4/projected/sources/1/secret/items/0/path") ==
        "values-1-002-HelmChartConfig-ValuesSecret.yaml");
}

// The figures are those of helm-controller v0.16.26's own tests, whose Job still lacks three variables and its limit.
TEST_CASE("The pod is, to the byte, that of RKE2's controller", "[charts]") {
  const auto [values, config, hash] = GENERATE(table<Json, Json, std::string>({
      {Json::object(), Json(), "7b9fdcef22985143db8ebc3123ccf6949b9f7767c3331df397dd9e3a50f527d3"},
      {Json{{"valuesContent", "foo: bar\n"}}, Json{{"valuesContent", "foo: baz\n"}},
       "b86ffb50bf565ca143439489cf8f503b6af098e17a0c3d0f69080e8d41f8b4cc"},
      {R"({"values": {"foo": "bar"}})"_json, R"({"values": {"foo": "baz"}})"_json,
       "586eeb058fb147690f546aeae7c238a551759c08881e3bfce7544a7fafac8187"},
  }));
  Json spec =
      R"({"chart": "stable/traefik", "set": {"rbac.enabled": "true", "ssl.enabled": "false", "acme.dnsProvider.name": "cloudflare",
      "global.clusterCIDR": "10.42.0.0/16,fd42::/48", "global.systemDefaultRegistry": ""}})"_json;
  spec.update(values);
  const ChartJob made = job_of(chart_with(spec, config));
  Json pod = made.job["spec"]["template"];
  pod["metadata"].erase("annotations");
  Json& variables = pod["spec"]["containers"][0]["env"];
  variables.erase(variables.end() - 3, variables.end());
  std::string text = go_json(pod) + '\n';
  const Json data = value_at(made.companions.back(), "/data");
  for (const auto& [key, value] : data.items()) text += key + value.get<std::string>();
  CHECK(sha256_hex(text) == hash);
}

}  // namespace podstage::test
