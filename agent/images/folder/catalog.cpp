#include "images/folder/catalog.h"

#include "base/json.h"
#include "base/managed_file.h"

namespace podstage {
namespace {

constexpr int catalog_format = 1;
// It goes up when podstage learns to import more, so that an archive which it had found fault with is read again.
constexpr int importer_revision = 2;

fs::path catalog_path(const Layout& layout) { return layout.state() / "images.json"; }

Json record_json(const ArchiveRecord& record) {
  const FileStamp& stamp = record.stamp;
  Json json{{"stamp", {stamp.size, stamp.inode, stamp.modified_ns, stamp.changed_ns}},
            {"images", Json::array()},
            {"notes", record.notes},
            {"withheld", Json::array()}};
  for (const ImportedImage& image : record.images) {
    json["images"].push_back({{"name", image.reference.canonical()},
                              {"written", image.written_name},
                              {"target", {image.target.media_type, image.target.digest, image.target.size}},
                              {"id", image.id},
                              {"blobs", image.blobs}});
  }
  for (const Reference& image : record.withheld) json["withheld"].push_back(image.canonical());
  if (record.failure) json["failure"] = *record.failure;
  return json;
}

Result<ArchiveRecord> record_from(const Json& json) {
  ArchiveRecord record;
  const Json& stamp = json.at("stamp");
  record.stamp = {stamp.at(0), stamp.at(1), stamp.at(2), stamp.at(3)};
  for (const Json& item : json.at("images")) {
    ImportedImage& image = record.images.emplace_back();
    const Json& target = item.at("target");
    image.reference = TRY(parse_reference(item.at("name").get<std::string>()));
    image.target = {target.at(0), target.at(1), target.at(2)};
    item.at("written").get_to(image.written_name);
    item.at("id").get_to(image.id);
    item.at("blobs").get_to(image.blobs);
  }
  json.at("notes").get_to(record.notes);
  for (const Json& name : json.at("withheld")) record.withheld.push_back(TRY(parse_reference(name.get<std::string>())));
  if (json.contains("failure")) record.failure = json.at("failure").get<Error>();
  return record;
}

}  // namespace

std::set<std::string> Catalog::targets() const {
  std::set<std::string> digests;
  for (const auto& [name, record] : archives) {
    for (const ImportedImage& image : record.images) digests.insert(image.target.digest);
  }
  return digests;
}

Catalog read_catalog(const Root& root, const Layout& layout) {
  const auto decode = [](const Json& json) -> Result<Catalog> {
    Catalog catalog;
    if (json.at("format") != catalog_format) return catalog;
    for (const auto& item : json.at("archives").items()) {
      ArchiveRecord& record = catalog.archives[item.key()] = TRY(record_from(item.value()));
      if (json.value("revision", 1) < importer_revision && (record.failure || !record.notes.empty())) record.stamp = {};
    }
    json.at("listed").get_to(catalog.listed);
    return catalog;
  };
  const fs::path path = root / catalog_path(layout);
  return decode_json(read_file(path).value_or(""), path, decode).value_or(Catalog{});
}

Result<> write_catalog(const Root& root, const Layout& layout, const Catalog& catalog) {
  Json json{{"format", catalog_format}, {"archives", Json::object()}, {"listed", catalog.listed}};
  for (const auto& [name, record] : catalog.archives) {
    json["archives"][name] = record_json(record);
    if (record.failure || !record.notes.empty()) json["revision"] = importer_revision;
  }
  TRY(ensure_file(root, {catalog_path(layout), pretty_json(json)}));
  return {};
}

}  // namespace podstage
