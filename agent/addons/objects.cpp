#include "addons/objects.h"

#include "addons/merge.h"
#include "base/text.h"
#include "node/pods/document.h"

namespace podstage {
namespace {

// What cannot be changed in place, so that the object must be made anew.
const std::map<std::string, std::string> fixed_fields{{"apps/v1, Kind=Deployment", "/spec/selector"},
                                                      {"apps/v1, Kind=DaemonSet", "/spec/selector"},
                                                      {"batch/v1, Kind=Job", "/spec/template"},
                                                      {"/v1, Kind=Secret", "/type"},
                                                      {"/v1, Kind=Service", "/spec/type"}};

bool changes_fixed_field(const Json& present, const Json& merged) {
  const auto field = fixed_fields.find(kind_text(merged));
  return field != fixed_fields.end() && value_at(present, field->second) != value_at(merged, field->second);
}

// The same in each version of its API group.
std::string identity_of(const Json& object, bool namespaced) {
  const std::string kind = kind_text(object);
  const std::string space = text_at(object, "/metadata/namespace");
  return join({kind.substr(0, kind.find('/')), text_at(object, "/kind"),
               !namespaced     ? ""
               : space.empty() ? "default"
                               : space,
               text_at(object, "/metadata/name")},
              "/");
}

}  // namespace

std::string object_name(const Json& object) {
  const std::string space = text_at(object, "/metadata/namespace");
  return fmt::format("{} {}{}", text_at(object, "/kind"), space.empty() ? "" : space + '/',
                     text_at(object, "/metadata/name"));
}

std::string kind_text(const Json& object) {
  const std::string version = text_at(object, "/apiVersion");
  return fmt::format("{}{}, Kind={}", contains(version, "/") ? "" : "/", version, text_at(object, "/kind"));
}

Json bare_object(std::string_view api_version, std::string_view kind, std::string_view space, std::string_view name) {
  Json object{{"apiVersion", api_version}, {"kind", kind}, {"metadata", {{"name", name}}}};
  if (!space.empty()) object["metadata"]["namespace"] = space;
  return object;
}

std::string refusal_of(const std::string& name, const HttpResponse& response) {
  const bool may_quote_secret = name.starts_with("Secret ") && response.status != 404;
  return fmt::format("{}: {}", name,
                     may_quote_secret ? fmt::format("HTTP status {}", response.status) : api_message(response));
}

Result<std::vector<Json>> list_objects(const KubeClient& client, const std::string& path, const std::stop_token& stop,
                                       const char* accept) {
  const HttpResponse response = TRY(client.send({.path = path, .accept = accept}, stop));
  if (response.status == 404) return std::vector<Json>{};
  if (!response.ok()) return fail(ErrorKind::refused, fmt::format("cannot list {}: {}", path, api_message(response)));
  return decode_json(response.body, path, [](const Json& list) -> Result<std::vector<Json>> {
    return std::vector<Json>(list.at("items").begin(), list.at("items").end());
  });
}

Result<const Objects::Resource*> Objects::resource_of(const Json& object) {
  const std::string version = text_at(object, "/apiVersion");
  if (!served_.contains(version)) {
    const auto group = cut(version, '/');
    const std::string path = group ? fmt::format("/apis/{}/{}", url_encode(group->first), url_encode(group->second))
                                   : "/api/" + url_encode(version);
    const Json list = TRY(client_.get(path, stop_));
    auto& kinds = served_[version];
    for (const Json& resource : value_at(list, "/resources")) {
      const std::string plural = text_at(resource, "/name");
      if (!contains(plural, "/"))
        kinds[text_at(resource, "/kind")] = {path, plural, value_at(resource, "/namespaced") == true};
    }
  }
  const auto found = served_[version].find(text_at(object, "/kind"));
  return found == served_[version].end() ? nullptr : &found->second;
}

Result<fs::path> Objects::path_of(const Json& object) {
  const Resource* resource = TRY(resource_of(object));
  if (resource == nullptr) return fs::path{};
  const std::string space = text_at(object, "/metadata/namespace");
  fs::path path = resource->group_path;
  if (resource->namespaced) path /= "namespaces/" + url_encode(space.empty() ? "default" : space);
  return path / resource->plural / url_encode(text_at(object, "/metadata/name"));
}

Result<Json> Objects::find(const Json& object) {
  const fs::path path = TRY(path_of(object));
  return path.empty() ? Json() : client_.get(path, stop_);
}

Result<HttpResponse> Objects::create(const fs::path& path, const Json& object, Duration timeout,
                                     std::string_view query) {
  return client_.send({.method = "POST",
                       .path = fmt::format("{}?fieldManager=podstage{}", path.parent_path(), query),
                       .body = go_json(object),
                       .timeout = timeout},
                      stop_);
}

Result<HttpResponse> Objects::apply(const Json& object, Duration timeout) {
  const fs::path path = TRY(path_of(object));
  if (path.empty()) {
    const std::string message =
        fmt::format("the API has no such kind in {}; correct it, or install its CustomResourceDefinition",
                    text_at(object, "/apiVersion"));
    return HttpResponse{.status = 404, .body = go_json({{"message", message}})};
  }
  const Json present = TRY(client_.get(path, stop_));
  if (present.is_null()) return create(path, object, timeout);
  Json merged = merge_three_ways(last_applied(present), object, present);
  for (const char* pointer : {"/status", "/metadata/creationTimestamp", "/metadata/namespace"}) {
    const Json::json_pointer field(pointer);
    merged[field.parent_pointer()].erase(field.back());
    if (present.contains(field)) merged[field] = present[field];
  }
  if (merged == present) return HttpResponse{.status = 200};
  const auto replaced = client_.send(
      {.method = "PUT", .path = path.native() + "?fieldManager=podstage", .body = go_json(merged), .timeout = timeout},
      stop_);
  if (!replaced || replaced->status != 422 || !changes_fixed_field(present, merged)) return replaced;
  // The old one goes only if nothing but its name is in the way of the new one.
  if (const auto tried = create(path, object, timeout, "&dryRun=All"); !tried || tried->status != 409) return tried;
  TRY(remove(object));
  return create(path, object, timeout);
}

Result<> Objects::require(const Json& object) {
  const HttpResponse response = TRY(apply(object));
  return response.ok() ? Result<>{}
                       : fail(ErrorKind::refused, "cannot write " + refusal_of(object_name(object), response));
}

Result<> Objects::change(const Json& object, std::string_view verb, const ApiCall& call) {
  const HttpResponse response = TRY(client_.send(call, stop_));
  if (response.ok() || response.status == 404) return {};
  return fail(ErrorKind::refused, fmt::format("cannot {} {}", verb, refusal_of(object_name(object), response)));
}

Result<> Objects::patch(const Json& object, const Json& changes, std::string_view subresource) {
  const fs::path path = TRY(path_of(object));
  if (path.empty()) return {};
  return change(object, "change",
                {"PATCH", fmt::format("{}{}?fieldManager=podstage", path, subresource), go_json(changes),
                 "application/merge-patch+json"});
}

Result<> Objects::remove(const Json& object, Removal removal) {
  const fs::path path = TRY(path_of(object));
  if (path.empty()) return {};
  return change(object, "delete",
                {"DELETE", fmt::format("{}?propagationPolicy={}", path,
                                       removal == Removal::background ? "Background" : "Foreground")});
}

Result<Strings> Objects::prune(const ObjectSet& set, const std::set<std::string>& kinds,
                               const std::vector<Json>& wanted) {
  std::set<std::string> kept;
  for (const Json& object : wanted) {
    const Resource* resource = TRY(resource_of(object));
    kept.insert(identity_of(object, resource != nullptr && resource->namespaced));
  }
  Strings deleted;
  for (const std::string& kind : kinds) {
    const std::size_t start = kind.starts_with('/') ? 1 : 0;
    const Json type = bare_object(kind.substr(start, kind.find(',') - start), kind.substr(kind.find('=') + 1), "", "");
    const Resource* resource = TRY(resource_of(type));
    if (resource == nullptr) continue;
    const std::string path =
        fmt::format("{}/{}?labelSelector={}", resource->group_path, resource->plural, url_encode(set.selector()));
    for (Json& object : TRY(list_objects(client_, path, stop_, metadata_of_list))) {
      object.update({{"apiVersion", type["apiVersion"]}, {"kind", type["kind"]}});
      // A controller may copy its owner's labels to what it makes, as for a Service's Endpoints.
      const bool was_applied = !text_at(object, "/metadata/annotations/objectset.rio.cattle.io~1owner-gvk").empty();
      if (!was_applied || !may_be_pruned(object) || kept.contains(identity_of(object, resource->namespaced))) continue;
      TRY(remove(object));
      deleted.push_back(object_name(object));
    }
  }
  return deleted;
}

}  // namespace podstage
