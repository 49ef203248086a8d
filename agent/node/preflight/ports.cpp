#include "node/preflight/ports.h"

#include <algorithm>
#include <map>

#include "base/files.h"
#include "base/text.h"
#include "peers/systemd/units.h"

namespace podstage {
namespace {

// By the name that a descriptor's link has, "socket:[<inode>]".
Result<std::map<std::string, PortUse>> listeners_on(const std::vector<PortUse>& ports) {
  constexpr std::string_view listening = "0A";
  std::map<std::string, PortUse> found;
  for (const char* table : {"/proc/net/tcp", "/proc/net/tcp6"}) {
    for (const std::string& row : split_lines(TRY(read_if_present(table, 256 * mib)).value_or(""))) {
      Strings fields = split(row, ' ');
      std::erase(fields, "");
      if (fields.size() < 10 || fields[3] != listening) continue;
      const auto port = parse_integer<std::uint16_t>(split(fields[1], ':').back(), 16);
      const auto use = std::ranges::find(ports, port.value_or(0), &PortUse::port);
      if (use != ports.end()) found[fmt::format("socket:[{}]", fields[9])] = *use;
    }
  }
  return found;
}

bool belongs_to_the_node(const fs::path& process) {
  const std::string groups = read_file(process / "cgroup").value_or("");
  const std::array<std::string_view, 5> own{"kubepods", containerd_unit, kubelet_unit, link_unit, supervisor_unit};
  return std::ranges::any_of(own, [&](std::string_view name) { return contains(groups, name); });
}

}  // namespace

Result<std::vector<Error>> ports_held_by_strangers(const std::vector<PortUse>& ports, bool node_has_run) {
  const auto listeners = TRY(listeners_on(ports));
  std::map<std::uint16_t, Error> errors;
  const auto blame = [&](const PortUse& use, std::string_view holder) {
    errors.insert(
        {use.port,
         {std::nullopt, fmt::format("port {}, which {} needs, is in use by {}", use.port, use.component, holder),
          "stop that program, or move it to another port"}});
  };
  // Processes come and go meanwhile, and some cannot be inspected.
  for (const std::string& pid : listeners.empty() ? Strings{} : TRY(list_directory("/proc"))) {
    const fs::path process = fs::path("/proc") / pid;
    if (!parse_integer<pid_t>(pid) || (node_has_run && belongs_to_the_node(process))) continue;
    for (const std::string& descriptor : list_directory(process / "fd").value_or(Strings{})) {
      std::error_code closed;
      const auto held = listeners.find(fs::read_symlink(process / "fd" / descriptor, closed));
      if (held == listeners.end()) continue;
      blame(held->second, fmt::format("{} (pid {})", trim(read_file(process / "comm").value_or("")), pid));
    }
  }
  for (const auto& [socket, use] : listeners) {
    if (!node_has_run) blame(use, "another program");
  }
  std::vector<Error> list;
  for (auto& [port, error] : errors) list.push_back(std::move(error));
  return list;
}

}  // namespace podstage
