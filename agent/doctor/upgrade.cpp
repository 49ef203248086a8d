// "Will the upgrade go through?"
#include <algorithm>

#include "base/yaml/yaml.h"
#include "doctor/checks.h"
#include "images/import/space.h"
#include "peers/containerd/cri.h"
#include "reconcile/preview/admission.h"

namespace podstage {
namespace {

void check_pod_count(const DoctorContext& context, CheckResult& result) {
  const auto listed = containerd_cri().list(context.root() / context.config().runtime_socket(), context.stop);
  if (!listed) return;  // The containerd check says so.
  const std::size_t pods = std::ranges::count_if(listed->sandboxes, &Sandbox::ready);
  const std::size_t limit = context.wanted.config.kubelet_limits.max_pods;
  if (pods * 10 < limit * 9) return;
  result.warn({.problem = fmt::format("{} of max-pods={} run here, so an upgrade job or the pods of a drained node "
                                      "may find no room",
                                      counted(pods, "pod"), limit),
               .remedy = "move some pods away, or raise max-pods in kubelet-arg"});
}

void check_images(const DoctorContext& context, const Inventory& inventory, CheckResult& result) {
  Strings lacking;
  for (const InventoryImage& image : inventory.images) {
    if (!image.users.empty() && !image.at_hand()) lacking.push_back(image.name);
  }
  if (lacking.empty()) return;
  // A node that gets its images from archives probably reaches no registry.
  const bool air_gapped = inventory.unread.empty() &&
                          std::ranges::any_of(inventory.images, [](auto& image) { return !image.archives.empty(); });
  const std::string doubt =
      inventory.unread.empty() ? "" : fmt::format(", unless in {}", join(inventory.unread, " or "));
  result.findings.push_back(
      {air_gapped ? Verdict::problem : Verdict::warning,
       {.problem = fmt::format("{} of {} missing from this node{}", counted(lacking.size(), "image"),
                               context.wanted.config.release.version.text(), doubt),
        .remedy = fmt::format("copy that release's archive to {}, or make sure that a registry has them",
                              context.layout().images())},
       std::move(lacking)});
}

}  // namespace

Result<CheckResult> examine_disk(const DoctorContext& context) {
  const DiskEviction& eviction = context.wanted.config.kubelet_limits.disk_eviction;
  CheckResult result;
  for (const fs::path& folder : {fs::path("/var/lib/kubelet"), context.layout().containerd_root()}) {
    const DiskSpace space = TRY(disk_space(context.root() / folder));
    const std::uint64_t threshold = eviction.threshold(space.capacity);
    result.summary = fmt::format("{} free; the kubelet evicts pods below {}", format_bytes(space.available),
                                 format_bytes(threshold));
    if (space.available >= threshold) continue;
    return fail({eviction.origin,
                 fmt::format("{} has {} free, less than the eviction threshold of {}: the kubelet evicts pods", folder,
                             format_bytes(space.available), format_bytes(threshold)),
                 fmt::format("free more than {} there, or lower the kubelet's eviction-hard",
                             format_bytes(threshold - space.available))});
  }
  add_condition(context, "disk", result);
  return result;
}

Result<CheckResult> examine_upgrade(const DoctorContext& context) {
  if (!context.upgrading) return skipped("none is pending; --release asks about one");
  NodeConfig target = context.wanted.config;
  // The step can be judged even for a release whose images are not known.
  target.release.version = target.settings.release.value_or(target.release.version);
  CheckResult result{
      .summary = fmt::format("{} can go ahead, and all its images are on this node", target.release.version.text())};
  if (context.running) {
    result.summary = fmt::format("{} to {}", context.running->text(), result.summary);
    if (const auto step = check_version_step(*context.running, target); !step) result.fault(step.error());
  }
  check_pod_count(context, result);
  if (context.wanted.release_source == "unknown") {
    result.fault({.problem = fmt::format("the images of {} are not known", target.release.version.text()),
                  .remedy = fmt::format("copy its archive or its list of images to {}", context.layout().images())});
    return result;
  }
  const Inventory inventory =
      read_further(context, target, TRY(take_inventory(context.root(), target, Search::quick, context.stop)));
  check_images(context, inventory, result);
  if (const auto room = check_disk_room(context.root(), target, inventory); !room) result.fault(room.error());
  return result;
}

}  // namespace podstage
