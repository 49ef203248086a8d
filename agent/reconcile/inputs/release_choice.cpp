#include "reconcile/inputs/release_choice.h"

#include "images/preload/inventory.h"
#include "images/runtime/runtimes.h"
#include "node/etcd/data.h"
#include "node/preflight/rke2.h"

namespace podstage {
namespace {

std::optional<Version> version_in(const std::optional<std::string>& text) {
  const auto version = parse_version(text.value_or(""));
  return version ? std::optional{*version} : std::nullopt;
}

// A binary that is merely left over, or was updated and never run, does not decide a takeover.
Result<std::optional<Version>> version_beside_rke2(const Root& root, const Settings& settings,
                                                   const StoredState& stored) {
  if ((stored.owned || settings.take_over) && !TRY(find_rke2_units(root)).role()) return std::optional<Version>{};
  return version_in(TRY(installed_rke2_release(root)));
}

Result<Release> images_of_version(const Root& root, const Layout& layout, const StoredState& stored, Version version) {
  if (const Generation* newest = stored.newest(); newest != nullptr && newest->spec.release.version == version) {
    return newest->spec.release;
  }
  auto known = find_release(version);
  if (known) return known;
  const auto images = TRY(images_beside_runtime(root, layout, runtime_reference(version)));
  return images.empty() ? known : release_from_images(version, images);
}

}  // namespace

std::optional<Version> running_version(const Root& root, const Layout& layout, const StoredState& stored) {
  const Runtimes runtimes(root, layout);
  const Generation* newest = stored.newest();
  const auto linked = version_in(runtimes.active_release());
  if (newest == nullptr) return linked;
  const bool changed_by_rke2 = !stored.trial && linked && runtimes.active() != newest->spec.config().runtime_id();
  return changed_by_rke2 ? linked : newest->spec.release.version;
}

Result<ReleaseChoice> choose_release(const Root& root, const Settings& settings, const StoredState& stored) {
  const Layout& layout = settings.layout;
  const auto choice = [&](Version version, std::string source) -> Result<ReleaseChoice> {
    auto release = images_of_version(root, layout, stored, version);
    if (release) return ReleaseChoice{std::move(*release), std::move(source)};
    if (!release.error().origin) release.error().origin = settings.origin("podstage-release");
    return fail(release.error());
  };
  if (settings.release) {
    std::string source = describe(settings.origin("podstage-release").value_or(Origin{"podstage-release"}));
    return choice(*settings.release, source == "--podstage-release" ? "--release" : source);
  }
  if (const auto version = TRY(version_beside_rke2(root, settings, stored))) return choice(*version, "the rke2 binary");
  if (const auto version = running_version(root, layout, stored)) {
    const bool applied = stored.newest() != nullptr && stored.newest()->spec.release.version == *version;
    return choice(*version, applied ? "last applied" : fmt::format("the link {}", layout.bin()));
  }
  if (has_etcd_data(root, layout)) {
    return fail(fmt::format("{} holds etcd data, but nothing says which release it ran", layout.etcd()),
                "set podstage-release to the release that this node ran last");
  }
  return ReleaseChoice{default_release(), "this build's default"};
}

}  // namespace podstage
