#include "node/etcd/data.h"

#include "base/managed_file.h"
#include "base/text.h"
#include "node/etcd/roster.h"

namespace podstage {
namespace {

// Each names a folder that must not be empty. An empty record says that the operator has given the data up.
std::array<fs::path, 2> etcd_records(const Layout& layout) {
  return {layout.state() / "etcd-data", "/var/lib/podstage/etcd-data"};
}

// The doubt goes to the data: a user who may not look inside must not be told that it is lost.
bool is_filled(const Root& root, const fs::path& folder) {
  const auto names = list_directory(root / folder);
  return !names || !names->empty();
}

Result<> write_etcd_records(const Root& root, const Layout& layout, const std::string& content) {
  for (const fs::path& record : etcd_records(layout)) TRY(ensure_file(root, {record, content}));
  return {};
}

}  // namespace

bool has_etcd_data(const Root& root, const Layout& layout) { return path_exists(root / (layout.etcd() / "member")); }

bool has_etcd_log(const Root& root, const Layout& layout) { return path_exists(root / (layout.etcd() / "member/wal")); }

bool waits_to_join(const Root& root, const NodeConfig& config) {
  return config.joins_etcd() && !has_etcd_data(root, config.layout()) && !read_roster(root, config.layout());
}

Result<> remember_etcd_data(const Root& root, const Layout& layout) {
  // etcd takes a folder without its log for a new one.
  for (const fs::path& folder : {layout.etcd() / "member/wal", layout.etcd() / "member"}) {
    if (!is_filled(root, folder)) continue;
    return require_etcd_data(root, layout, /*has_run=*/false).and_then([&] {
      return write_etcd_records(root, layout, folder.native() + '\n');
    });
  }
  return {};
}

Result<> forget_etcd_data(const Root& root, const Layout& layout) {
  if (is_filled(root, layout.etcd() / "member")) {
    return fail_at({layout.etcd() / "member"}, "this folder holds etcd data, so nothing was changed",
                   "to discard that data, run `podstage-stop-pods`, move the folder away, and run this command again");
  }
  TRY(remove_path(TRY(root.guarded(layout.etcd())) / roster_path(layout).filename()));
  return write_etcd_records(root, layout, "");
}

Result<> require_etcd_data(const Root& root, const Layout& layout, bool has_run) {
  fs::path expected = has_run && !has_etcd_data(root, layout) ? layout.etcd() / "member" : "";
  for (const fs::path& record : etcd_records(layout)) {
    const auto text = read_file(root / record);
    // The second record may be that of another data folder.
    if (!text || !(text->empty() || text->starts_with((layout.etcd() / "").native()))) continue;
    expected = trim(*text);
    break;
  }
  if (expected.empty() || is_filled(root, expected)) return {};
  return fail_at(
      {expected},
      "this node had etcd data, and now this folder is missing or empty; etcd would start a new, empty cluster",
      "if the data is on a disk of its own, mount that disk; or run `podstage etcd-snapshot restore FILE`; or, to "
      "start "
      "anew on purpose, run `podstage etcd start-anew`, after which a node that has `server` joins that cluster again");
}

}  // namespace podstage
