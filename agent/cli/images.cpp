#include "base/json.h"
#include "cli/load.h"
#include "images/preload/inventory.h"
#include "log/log.h"

namespace podstage {
namespace {

std::string_view image_state(const InventoryImage& image, const Inventory& inventory) {
  if (image.pinned) return "pinned";
  if (image.present) return "present";
  if (!image.archives.empty()) return "in archive";
  const bool is_runtime = &image == &inventory.images.front();
  return inventory.containerd && !is_runtime ? "unknown" : "missing";
}

Json inventory_json(const Inventory& inventory) {
  Json images = Json::array();
  for (const InventoryImage& image : inventory.images) {
    images.push_back({{"name", image.name},
                      {"state", image_state(image, inventory)},
                      {"needed_by", image.users},
                      {"archives", image.archives},
                      {"lists", image.lists},
                      {"present", image.present},
                      {"pinned", image.pinned}});
  }
  return {{"images", images},
          {"containerd_answers", !inventory.containerd},
          {"unreadable", inventory.unreadable},
          {"conflicts", inventory.conflicts},
          {"job_image", inventory.lacks_job_image ? Json(*inventory.lacks_job_image) : Json()},
          {"notes", inventory.notes}};
}

std::string inventory_table(const Inventory& inventory, const Layout& layout) {
  std::vector<Strings> rows{{"IMAGE", "STATE", "NEEDED BY", "FROM"}};
  for (const InventoryImage& image : inventory.images) {
    const Strings& files = image.archives.empty() ? image.lists : image.archives;
    rows.push_back({image.name, std::string(image_state(image, inventory)),
                    image.users.empty() ? "-" : join(image.users, ","),
                    files.empty() ? "-" : fs::path(files.back()).lexically_relative(layout.images()).native()});
  }
  return format_table(rows);
}

Result<ExitStatus> list_images(const Invocation& invocation) {
  const Inputs inputs = TRY(load_inputs(invocation));
  const Inventory inventory = TRY(take_inventory(inputs.root, inputs.config, Search::thorough, invocation.stop));
  if (invocation.has(json_option)) {
    fmt::print("{}", pretty_json(inventory_json(inventory)));
  } else {
    fmt::print("{}", inventory_table(inventory, inputs.config.layout()));
    if (inventory.containerd) {
      logger().warning(event::none, {.problem = inventory.containerd->problem + "; what it holds is unknown"});
    }
    for (const Error& note : inventory.notes) logger().warning(event::none, note);
    if (inventory.lacks_job_image) logger().warning(event::none, *inventory.lacks_job_image);
    for (const Error& conflict : inventory.conflicts) logger().warning(event::image_conflict, conflict);
    for (const Error& failure : inventory.unreadable) logger().error(event::image_failed, failure);
  }
  return inventory.unreadable.empty() ? ExitStatus::fine : ExitStatus::failed;
}

}  // namespace

Commands images_commands() {
  return {{.name = "images list",
           .summary = "Show the images that the node needs or has in its archives, and where each is",
           .example = "--release v1.34.10+rke2r1",
           .options = {json_option},
           .run = list_images}};
}

}  // namespace podstage
