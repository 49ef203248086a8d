#include "oci/names.h"

#include <algorithm>

#include "base/text.h"

namespace podstage {

bool has_labels(const Labels& labels, const Labels& wanted) { return std::ranges::includes(labels, wanted); }

Strings record_names(const Reference& image, const std::string& target_digest, const Strings& extra_registries) {
  Strings names;
  const auto add = [&](const Reference& reference) {
    for (const std::string& name :
         {reference.canonical(), target_digest.empty() ? "" : reference.name() + "@" + target_digest}) {
      if (!name.empty()) add_once(names, name);
    }
  };
  add(image);
  for (const std::string& registry : extra_registries) {
    // An image that was pulled from "host/prefix" must not get the prefix twice.
    if (!image.name().starts_with(registry + "/")) add(image.in_registry(registry));
  }
  return names;
}

Labels source_labels(const Reference& image, const Strings& extra_registries) {
  const std::string key = "containerd.io/distribution.source.";
  Labels labels{{key + image.registry, image.repository}};
  for (const std::string& registry : extra_registries) labels.emplace(key + registry, image.repository);
  return labels;
}

ImageList parse_image_list(std::string_view text, const std::string& file) {
  ImageList list;
  if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff")) {
    list.problem = Error{Origin{file}, "the list is saved as UTF-16", "save it as UTF-8"};
    return list;
  }
  std::size_t bad_lines = 0;
  int number = 0;
  for (const std::string& line : split_lines(text)) {
    const Origin origin{file, ++number};
    const std::string_view name = trim(std::string_view(line).substr(0, line.find('#')));
    if (name.empty()) continue;
    if (auto reference = parse_reference(name)) {
      list.images.push_back({std::move(*reference), origin});
    } else if (bad_lines++ == 0) {
      list.problem = Error{origin, reference.error().problem,
                           "write one image a line, such as docker.io/library/redis:7; every .txt file here is a list"};
    }
  }
  if (list.problem && bad_lines > 1) {
    list.problem->problem += fmt::format(" (and {})", counted(bad_lines - 1, "more bad line"));
  }
  return list;
}

}  // namespace podstage
