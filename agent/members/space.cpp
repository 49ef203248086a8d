#include "members/space.h"

#include "base/files.h"
#include "node/etcd/data.h"

namespace podstage {

DatabaseSpace DatabaseSpace::on_disk(const Root& root, const NodeConfig& config) {
  const auto file = stat_path(root / etcd_database(config.layout()));
  return {file ? static_cast<std::uint64_t>(file->st_size) : 0, etcd_quota(config)};
}

Error DatabaseSpace::warning() const {
  return {.problem = fmt::format("etcd's database has over 80% of its quota of {}, at which it accepts no more writes",
                                 format_bytes(quota)),
          .remedy = "delete objects that are not needed, or raise quota-backend-bytes in etcd-arg on each server"};
}

std::uint64_t etcd_quota(const NodeConfig& config) {
  const Argument* argument = find_argument(config.settings.of(Component::etcd).arguments, "quota-backend-bytes");
  const std::int64_t bytes = parse_integer<std::int64_t>(argument != nullptr ? argument->value : "").value_or(0);
  return bytes == 0  ? 2048 * mib
         : bytes < 0 ? std::numeric_limits<std::int64_t>::max()
                     : bytes;  // Below 0, etcd has none.
}

bool is_worth_defragmenting(const EtcdStatus& status, std::uint64_t quota) {
  const std::uint64_t freeable = status.size - std::min(status.size, status.size_in_use);
  if (status.lacks_space || DatabaseSpace{status.size, quota}.is_tight()) return freeable >= quota / 10;
  return freeable >= 100 * mib && freeable >= status.size / 3;
}

}  // namespace podstage
