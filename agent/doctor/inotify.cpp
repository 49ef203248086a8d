// "Too many open files" is, as a rule, inotify's limit for one user and not a limit on files.
#include <algorithm>
#include <fstream>
#include <map>

#include "doctor/checks.h"

namespace podstage {
namespace {

constexpr std::uint64_t nearly_all_percent = 80;

struct InotifyUse {
  std::uint64_t instances = 0;
  std::uint64_t watches = 0;
  std::uint64_t processes = 0;
};
using UseByProgram = std::map<std::string, InotifyUse>;

struct InotifyLimit {
  std::string_view noun;
  std::uint64_t InotifyUse::*count;
  std::uint64_t starting_value;
};
constexpr std::array inotify_limits{InotifyLimit{"instances", &InotifyUse::instances, 8192},
                                    InotifyLimit{"watches", &InotifyUse::watches, 524288}};
constexpr std::string_view starting_values =
    "fs.inotify.max_user_instances=8192 and fs.inotify.max_user_watches=524288";

// A process may end at any point of this, and then counts for nothing.
InotifyUse inotify_use_of(const fs::path& process) {
  InotifyUse use{.processes = 1};
  std::error_code gone;
  for (const std::string& number : list_directory(process / "fd").value_or(Strings{})) {
    if (fs::read_symlink(process / "fd" / number, gone) != "anon_inode:inotify") continue;
    ++use.instances;
    std::ifstream details(process / "fdinfo" / number);
    for (std::string line; std::getline(details, line);) use.watches += line.starts_with("inotify") ? 1 : 0;
  }
  return use;
}

std::map<uid_t, UseByProgram> inotify_use_by_user(const fs::path& proc, const std::stop_token& stop) {
  std::map<uid_t, UseByProgram> users;
  for (const std::string& pid : list_directory(proc).value_or(Strings{})) {
    if (!parse_integer<pid_t>(pid) || stop.stop_requested()) continue;
    const InotifyUse use = inotify_use_of(proc / pid);
    const auto owner = stat_path(proc / pid);
    if (use.instances == 0 || !owner) continue;
    InotifyUse& sum = users[owner->st_uid][std::string(trim(read_file(proc / pid / "comm").value_or("?")))];
    sum = {sum.instances + use.instances, sum.watches + use.watches, sum.processes + 1};
  }
  return users;
}

Strings largest_users(const UseByProgram& programs, const InotifyLimit& limit) {
  std::vector<std::pair<std::string, InotifyUse>> sorted(programs.begin(), programs.end());
  std::ranges::stable_sort(sorted, std::greater{}, [&](const auto& one) { return one.second.*limit.count; });
  sorted.resize(std::min<std::size_t>(sorted.size(), 3));
  Strings lines;
  for (const auto& [name, use] : sorted) {
    lines.push_back(fmt::format("{} has {} in {} {}{}", name, use.*limit.count, use.processes,
                                use.processes == 1 ? "process" : "processes",
                                name.starts_with("containerd-shim") ? " (one shim per pod is normal)" : ""));
  }
  return lines;
}

}  // namespace

Result<CheckResult> examine_inotify(const DoctorContext& context) {
  const fs::path proc = context.root() / "/proc";
  if (!path_exists(proc / "sys/fs/inotify")) {
    return skipped(fmt::format("there is no /proc below --root; good starting values are {}", starting_values));
  }
  const auto users = inotify_use_by_user(proc, context.stop);
  CheckResult result;
  Strings totals;
  bool low = false;
  for (const InotifyLimit& limit : inotify_limits) {
    const std::string name = fmt::format("max_user_{}", limit.noun);
    const auto allowed = parse_integer<std::uint64_t>(trim(TRY(read_file(proc / "sys/fs/inotify" / name)))).value_or(0);
    std::uint64_t most = 0;
    Strings largest;
    for (const auto& [user, programs] : users) {
      std::uint64_t used = 0;
      for (const auto& [program, use] : programs) used += use.*limit.count;
      if (used > most) largest = largest_users(programs, limit);
      most = std::max(most, used);
      if (used * 100 < allowed * nearly_all_percent) continue;
      result.findings.push_back(
          {used >= allowed ? Verdict::problem : Verdict::warning,
           {.problem = fmt::format("user {} has {} of {} inotify {}; at the limit, programs fail with \"{}\"", user,
                                   used, allowed, limit.noun,
                                   limit.noun == "watches" ? "no space left on device" : "too many open files"),
            .remedy = allowed < limit.starting_value
                          ? fmt::format("set {} in /etc/sysctl.d, then run `sysctl --system`", starting_values)
                          : fmt::format("look for a leak in the largest user, or raise fs.inotify.{} further than the "
                                        "starting values {}",
                                        name, starting_values)},
           largest_users(programs, limit)});
    }
    totals.push_back(fmt::format("{} of {} {}", most, allowed, limit.noun));
    if (result.findings.empty() && most > 0) {
      result.facts.push_back(fmt::format("{}: {}", limit.noun, join(largest, "; ")));
    }
    low = low || allowed < limit.starting_value;
  }
  result.summary = join(totals, " and ");
  if (low && result.findings.empty()) {
    result.facts.push_back(fmt::format("a busy node needs at least {}", starting_values));
  }
  if (context.stop.stop_requested()) result.facts.emplace_back("there was no time to count every process");
  return result;
}

}  // namespace podstage
