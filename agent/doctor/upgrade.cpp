// "Will the upgrade go through?"
#include <algorithm>

#include "base/yaml.h"
#include "containerd/cri.h"
#include "doctor/checks.h"
#include "preload/space.h"
#include "reconcile/admission.h"

namespace podstage {
namespace {

// The kubelet's flag, else the last of its drop-ins to say, else its default.
Result<std::size_t> max_pods(const Patient& patient) {
  std::string text;
  for (const fs::path& file : TRY(kubelet_files_below(patient.root(), kubelet_drop_ins(patient.layout())))) {
    const auto documents = parse_yaml(read_file(patient.root() / file).value_or(""), file);
    if (documents && !documents->empty() && documents->front().find("maxPods") != nullptr) {
      text = documents->front().find("maxPods")->text;
    }
  }
  if (const Argument* flag = find_argument(patient.wanted.config.settings.kubelet_arguments, "max-pods")) {
    text = flag->value;
  }
  const std::size_t limit = parse_integer<std::size_t>(text).value_or(0);
  return limit > 0 ? limit : 110;
}

Result<> weigh_pod_count(const Patient& patient, Checkup& checkup) {
  const auto containerd = Containerd::connect(patient.root() / patient.config().runtime_socket(), patient.stop);
  const auto sandboxes = containerd ? list_sandboxes(*containerd) : fail(containerd.error());
  if (!sandboxes) return {};  // The containerd check says so.
  const std::size_t pods = std::ranges::count_if(*sandboxes, &Sandbox::ready);
  const std::size_t limit = TRY(max_pods(patient));
  if (pods * 10 < limit * 9) return {};
  checkup.warn({.problem = fmt::format("{} of max-pods={} run here, so an upgrade job or the pods of a drained node "
                                       "may find no room",
                                       counted(pods, "pod"), limit),
                .remedy = "move some pods away, or raise max-pods in kubelet-arg"});
  return {};
}

void weigh_images(const Patient& patient, const Inventory& inventory, Checkup& checkup) {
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
  checkup.findings.push_back(
      {air_gapped ? Verdict::problem : Verdict::warning,
       {.problem = fmt::format("{} of {} missing from this node{}", counted(lacking.size(), "image"),
                               patient.wanted.config.release.version.text(), doubt),
        .remedy = fmt::format("copy that release's archive to {}, or make sure that a registry has them",
                              patient.layout().images())},
       std::move(lacking)});
}

}  // namespace

Result<Checkup> examine_disk(const Patient& patient) {
  const Settings& settings = patient.wanted.config.settings;
  Checkup checkup;
  for (const fs::path& folder : {fs::path("/var/lib/kubelet"), patient.layout().containerd_root()}) {
    const DiskSpace space = TRY(disk_space(patient.root() / folder));
    const std::uint64_t threshold = settings.disk_eviction.threshold(space.capacity);
    checkup.summary = fmt::format("{} free; the kubelet evicts pods below {}", format_bytes(space.available),
                                  format_bytes(threshold));
    if (space.available >= threshold) continue;
    const Argument* flag = find_argument(settings.kubelet_arguments, "eviction-hard");
    return fail({flag != nullptr ? flag->origin : std::nullopt,
                 fmt::format("{} has {} free, less than the eviction threshold of {}: the kubelet evicts pods", folder,
                             format_bytes(space.available), format_bytes(threshold)),
                 fmt::format("free more than {} there, or lower eviction-hard in kubelet-arg",
                             format_bytes(threshold - space.available))});
  }
  return checkup;
}

Result<Checkup> examine_upgrade(const Patient& patient) {
  if (!patient.upgrading) return skipped("none is pending; --release asks about one");
  NodeConfig target = patient.wanted.config;
  // The step can be judged even for a release whose images are not known.
  target.release.version = target.settings.release.value_or(target.release.version);
  Checkup checkup{.summary = fmt::format("{} can go ahead, with all images at hand", target.release.version.text())};
  if (patient.running) {
    checkup.summary = fmt::format("{} to {}", patient.running->text(), checkup.summary);
    if (const auto step = check_version_step(*patient.running, target); !step) checkup.fault(step.error());
  }
  TRY(weigh_pod_count(patient, checkup));
  if (patient.wanted.release_source == "unknown") {
    checkup.fault({.problem = fmt::format("the images of {} are not known", target.release.version.text()),
                   .remedy = fmt::format("copy its archive or its list of images to {}", patient.layout().images())});
    return checkup;
  }
  const Inventory inventory =
      read_further(patient, target, TRY(take_inventory(patient.root(), target, Search::quick, patient.stop)));
  weigh_images(patient, inventory, checkup);
  if (const auto room = check_disk_room(patient.root(), target, inventory); !room) checkup.fault(room.error());
  return checkup;
}

}  // namespace podstage
