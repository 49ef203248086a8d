// libFuzzer's targets; $FUZZ_TARGET picks one. Each runs in a scratch folder, and checks more than that nothing
// crashes.
#include <toml++/toml.h>

#include <fstream>

#include "base/json.h"
#include "base/text.h"
#include "base/utf8.h"
#include "base/yaml/yaml.h"
#include "config/settings/settings.h"
#include "expect.h"
#include "images/registry/hosts.h"
#include "images/registry/session.h"
#include "node/template/functions.h"
#include "node/template/template.h"
#include "oci/archive.h"
#include "oci/names.h"

namespace podstage {
namespace {

// Unlike write_file(), it does not wait for the disk.
fs::path saved(std::string_view bytes) {
  std::ofstream("input", std::ios::binary) << bytes;
  return "input";
}

void fuzz_settings(std::string_view text) {
  const ConfigSources sources{.config = "/" / saved(text)};
  const MergedConfig merged = read_config(Root{fs::current_path()}, Role::server, sources);
  for (const Diagnostic& found : interpret(merged).diagnostics) {
    expect(!found.error.problem.empty(), "a fault is named");
  }
  const auto stored = Json::parse(pretty_json(Json(merged))).get<MergedConfig>();
  expect(stored.settings == merged.settings, "a generation gives back the settings that it was given");

  const Json typed{{"key", text}};
  if (!is_utf8(text)) return;
  const auto written = parse_yaml(to_yaml(typed), "written");
  expect(written && yaml_to_json(written->front()) == typed, "any text is still that text in a manifest");
}

void fuzz_references(std::string_view text) {
  for (const ListedImage& listed : parse_image_list(text, "list.txt").images) {
    const std::string name = listed.reference.canonical();
    for (const std::string& spelling : {name, listed.reference.qualified()}) {
      const auto again = parse_reference(spelling);
      expect(again && again->canonical() == name, "both spellings of a reference read back as it");
    }
  }
  if (const auto version = parse_version(text)) {
    expect(parse_version(version->text()) == *version && parse_version(version->tag()) == *version,
           "both spellings of a release read back as it");
  }
}

// One document a line. The last digit of a digest is the line that it stands for, which a fuzzer can hit.
void fuzz_manifests(std::string_view text) {
  const Strings documents = split(text, '\n');
  const auto document = [&](const std::string& digest) {
    expect(is_digest(digest), "only a well-formed digest is looked up");
    return documents[static_cast<std::size_t>(digest.back() - '0') % documents.size()];
  };
  const BlobSource source{.size_of = [&](const std::string& digest) { return document(digest).size(); },
                          .read = [&](const Descriptor& wanted) { return document(wanted.digest); }};
  for (const IndexEntry& entry : parse_index(documents.front(), "index.json").value_or(std::vector<IndexEntry>{})) {
    for (const ImageLayer& layer : resolve_image(entry.descriptor, source).value_or(ImageContent{}).layers) {
      expect(is_digest(layer.descriptor.digest) && is_digest(layer.diff_id), "a layer's digests are safe in a path");
    }
  }
  std::ignore = parse_saved_images(documents.front());
}

Result<std::vector<NamedImage>> images_in(const fs::path& file) {
  TarReader reader = TRY(TarReader::open(file));
  ArchiveIndex index;
  while (const auto entry = TRY(reader.next())) {
    if (TRY(index.take(*entry, reader))) continue;
    const std::string_view start = TRY(reader.read());
    index.add_blob(*entry, digest_of(start), start.starts_with("\x1f\x8b"));
  }
  Strings notes;
  return index.images(notes);
}

void fuzz_archives(std::string_view bytes) {
  const fs::path file = saved(bytes);
  if (auto reader = TarReader::open(file)) std::ignore = read_image_names(*reader, /*head_only=*/true);
  for (const NamedImage& image : images_in(file).value_or(std::vector<NamedImage>{})) {
    expect(is_digest(image.target.digest), "an image's digest is safe in a path");
    expect(image.manifest.empty() || parse_manifest(image.manifest, "").has_value(), "a made-up manifest is valid");
  }
}

void fuzz_registries(std::string_view text) {
  const Registries registries = parse_registries(text, "registries.yaml").registries;
  for (const ManagedFile& file : hosts_files(registries, {}, /*without_default=*/false)) {
    expect(file.path.lexically_normal().parent_path().parent_path() == hosts_directory({}), "it stays in certs.d");
    std::ignore = toml::parse(file.content);  // Throws.
  }
  const Reference image{.registry = "docker.io", .repository = "rancher/rke2-runtime", .tag = "v1"};
  expect(!routes_to(image, registries).empty(), "the registry itself is always tried");
  std::ignore = parse_challenge(std::string(text));
}

void fuzz_templates(std::string_view text) {
  const Json data{
      {"Name", "a"}, {"List", {"x", "y"}}, {"Nil", nullptr}, {"Map", go::make_map({{"k", {{"On", true}}}}, 0)}};
  const auto output = go::run_template(text, "t", data, {{"base", "\n[base]\n"}});
  expect(output || output.error().origin.value_or(Origin{}).line > 0, "a fault has a line");
  if (!output) return;
  const auto ends = static_cast<std::size_t>(std::ranges::count(output->text, '\n'));
  expect(output->lines.size() - ends <= 1, "each line of the output has its source");
}

}  // namespace
}  // namespace podstage

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  using namespace podstage;
  static const char* const name = std::getenv("FUZZ_TARGET");
  static const auto target =
      std::map<std::string, void (*)(std::string_view)>{
          {"archives", fuzz_archives},     {"manifests", fuzz_manifests}, {"references", fuzz_references},
          {"registries", fuzz_registries}, {"settings", fuzz_settings},   {"templates", fuzz_templates},
          {"routes", fuzz_routes},         {"tunnel", fuzz_tunnel},
      }
          .at(name != nullptr ? name : "");
  target({data, size});
  return 0;
}
