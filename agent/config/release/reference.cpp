#include "config/release/reference.h"

#include <re2/re2.h>

#include "base/text.h"

namespace podstage {
namespace {

// The grammar of the OCI distribution specification.
bool is_registry_host(std::string_view text) {
  static const RE2 host(R"((?i)([a-z0-9]([a-z0-9.-]*[a-z0-9])?|\[[0-9a-f:]+\])(:[0-9]+)?)");
  return RE2::FullMatch(text, host);
}

bool is_repository_path(std::string_view text) {
  static const RE2 path(R"([a-z0-9]+((\.|_|__|-+|/)[a-z0-9]+)*)");
  return text.size() <= 255 && RE2::FullMatch(text, path);
}

bool is_image_tag(std::string_view text) {
  static const RE2 tag(R"(\w[\w.-]*)");
  return text.size() <= 128 && RE2::FullMatch(text, tag);
}

bool is_image_digest(std::string_view text) {
  static const RE2 digest("sha256:[0-9a-f]{64}");
  return RE2::FullMatch(text, digest);
}

std::string normal_registry(std::string_view host) {
  return std::string(host == "index.docker.io" ? docker_hub : host);
}

}  // namespace

std::string Reference::name() const { return fmt::format("{}/{}", registry, repository); }

std::string Reference::canonical() const { return name() + (digest.empty() ? ":" + tag : "@" + digest); }

std::string Reference::qualified() const { return (registry == docker_hub ? "index." : "") + canonical(); }

Reference Reference::in_registry(std::string_view registry_and_prefix) const {
  Reference moved = *this;
  const auto parts = cut(registry_and_prefix, '/');
  moved.registry = normal_registry(parts ? parts->first : registry_and_prefix);
  if (parts && !parts->second.empty()) moved.repository = fs::path(parts->second) / repository;
  return moved;
}

Result<Reference> parse_reference(std::string_view text) {
  const auto refuse = [&](std::string_view reason) {
    return fail(fmt::format("{:?} is not an image reference: {}", text, reason),
                "write [registry/]repository[:tag][@sha256:digest], such as rancher/mirrored-pause:3.6");
  };
  Reference reference{.registry = std::string(docker_hub)};
  std::string_view rest = text;
  if (const auto parts = cut(rest, '@')) {
    rest = parts->first;
    reference.digest = parts->second;
    if (!is_image_digest(reference.digest)) return refuse("the digest is not sha256: and 64 hex digits");
  }
  if (const auto parts = cut(rest, '/');
      parts && (parts->first.find_first_of(".:") != std::string_view::npos || parts->first == "localhost")) {
    if (!is_registry_host(parts->first)) return refuse("the registry is not a host name");
    reference.registry = normal_registry(parts->first);
    rest = parts->second;
  }
  if (const auto parts = cut(rest, ':')) {
    rest = parts->first;
    reference.tag = parts->second;
    if (!is_image_tag(reference.tag)) return refuse("a tag has only letters, digits and _ . -");
  }
  if (!is_repository_path(rest)) return refuse("a repository has only lower-case letters, digits and _ . - /");
  reference.repository = rest;
  if (reference.registry == docker_hub && !contains(rest, "/")) reference.repository.insert(0, "library/");
  if (reference.tag.empty() && reference.digest.empty()) reference.tag = "latest";
  return reference;
}

bool is_registry_prefix(std::string_view text) {
  if (text.ends_with('/')) text.remove_suffix(1);
  const auto parts = cut(text, '/');
  return parts ? is_registry_host(parts->first) && is_repository_path(parts->second) : is_registry_host(text);
}

}  // namespace podstage
