#include "cluster/task.h"
#include "config/release/differences.h"
#include "node/pods/document.h"

namespace podstage {
namespace {

Json of_type(const char* type) { return {{"type", type}}; }
Json list_of(const Json& item) { return {{"type", "array"}, {"items", item}}; }
Json record_of(const Json& fields) { return {{"type", "object"}, {"properties", fields}}; }
Json one_of(const Strings& choices) { return {{"type", "string"}, {"enum", choices}}; }

Json fields_of(const Json& type, const Strings& names, Json fields = Json::object()) {
  for (const std::string& name : names) fields[name] = type;
  return fields;
}

const Json anything{{"x-kubernetes-preserve-unknown-fields", true}};

// What a HelmChart and its HelmChartConfig share. The default is RKE2's, and goes into the Job's hash.
Json chart_config_fields(const Version& release) {
  Json fields{{"valuesContent", of_type("string")},
              {"valuesSecrets", list_of(record_of({{"name", of_type("string")},
                                                   {"keys", list_of(of_type("string"))},
                                                   {"ignoreUpdates", of_type("boolean")}}))},
              {"failurePolicy", one_of({"abort", "reinstall"})}};
  fields["failurePolicy"]["default"] = "reinstall";
  if (since::helm_job_knows_revision.covers(release)) fields["values"] = anything;
  if (since::helm_job_labels_release.covers(release)) {
    fields["failurePolicy"]["enum"].push_back("retry");
    fields.update({{"serverSide", one_of({"true", "false", "auto"})}, {"forceConflicts", of_type("boolean")}});
  }
  return fields;
}

Json chart_fields(const Version& release) {
  Json fields = fields_of(
      of_type("string"),
      {"chart", "chartContent", "helmVersion", "jobImage", "repo", "repoCA", "targetNamespace", "timeout", "version"},
      chart_config_fields(release));
  fields = fields_of(
      of_type("boolean"),
      {"authPassCredentials", "bootstrap", "createNamespace", "insecureSkipTLSVerify", "plainHTTP", "takeOwnership"},
      fields);
  fields = fields_of(record_of({{"name", of_type("string")}}),
                     {"authSecret", "dockerRegistrySecret", "repoCAConfigMap"}, fields);
  fields = fields_of({{"type", "object"}, {"x-kubernetes-preserve-unknown-fields", true}},
                     {"podSecurityContext", "securityContext"}, fields);
  fields["backOffLimit"] = {{"type", "integer"}, {"format", "int32"}};
  fields["set"] = {{"type", "object"}, {"additionalProperties", {{"x-kubernetes-int-or-string", true}}}};
  if (since::helm_job_knows_revision.covers(release)) fields["driver"] = one_of({"secret", "configmap"});
  return fields;
}

Json definition_of(const std::string& group, const std::string& kind, const Json& fields,
                   const KeyValues& columns = {}) {
  const std::string plural = to_lower(kind) + 's';
  Json version{{"name", "v1"},
               {"served", true},
               {"storage", true},
               {"schema", {{"openAPIV3Schema", record_of({{"spec", record_of(fields)}})}}}};
  for (const auto& [name, field] : columns)
    version["additionalPrinterColumns"].push_back({{"name", name}, {"type", "string"}, {"jsonPath", field}});
  Json definition = bare_object("apiextensions.k8s.io/v1", "CustomResourceDefinition", "", plural + '.' + group);
  definition["spec"] = {{"group", group},
                        {"scope", "Namespaced"},
                        {"names", {{"kind", kind}, {"plural", plural}}},
                        {"versions", Json::array({version})}};
  return definition;
}

std::vector<Json> definitions_for(const Version& release) {
  Json chart = definition_of("helm.cattle.io", "HelmChart", chart_fields(release),
                             {{"Repo", ".spec.repo"},
                              {"Chart", ".spec.chart"},
                              {"Version", ".spec.version"},
                              {"TargetNamespace", ".spec.targetNamespace"},
                              {"Bootstrap", ".spec.bootstrap"},
                              {"Failed", ".status.conditions[?(@.type=='Failed')].status"}});
  Json& version = chart["spec"]["versions"][0];
  version["subresources"]["status"] = Json::object();
  version["schema"]["openAPIV3Schema"]["properties"]["status"] = record_of(
      {{"jobName", of_type("string")},
       {"conditions", list_of(record_of(fields_of(of_type("string"), {"type", "status", "reason", "message"})))}});
  return {chart, definition_of("helm.cattle.io", "HelmChartConfig", chart_config_fields(release)),
          definition_of("k3s.cattle.io", "Addon", fields_of(of_type("string"), {"source", "checksum"}),
                        {{"Source", ".spec.source"}, {"Checksum", ".spec.checksum"}})};
}

}  // namespace

// One that RKE2 or a newer server has made stays, unless it lacks a field of this release.
Result<> define_kinds(const Attempt& attempt) {
  const std::string fields = "/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties";
  Objects objects(attempt.client, attempt.stop);
  for (const Json& definition : definitions_for(attempt.config.release.version)) {
    const Json present = value_at(TRY(objects.find(definition)), fields);
    const Json wanted = value_at(definition, fields);
    if (std::any_of(wanted.items().begin(), wanted.items().end(),
                    [&](const auto& field) { return !present.contains(field.key()); }))
      attempt.report.apply(objects, definition);
  }
  return {};
}

}  // namespace podstage
