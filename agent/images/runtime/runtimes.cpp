#include "images/runtime/runtimes.h"

#include <algorithm>

#include "base/files.h"
#include "base/json.h"
#include "base/process.h"
#include "config/release/release.h"

namespace podstage {
namespace {

constexpr std::string_view extracted_marker = ".extracted";  // RKE2's.
constexpr std::string_view record_name = ".podstage.json";
// Not "v<digit>...", so RKE2 never takes it for a runtime.
constexpr std::string_view staging_name = ".podstage-staging";
constexpr std::string_view previous_name = "previous-runtime";

// What a folder was unpacked from, and what it held then.
struct RuntimeRecord {
  std::string image_id;
  std::string source;
  Fingerprints files;
};

// Nothing for a folder that RKE2 unpacked.
Result<std::optional<RuntimeRecord>> read_runtime_record(const fs::path& folder) {
  const auto text = TRY(read_if_present(folder / record_name));
  if (!text) return std::optional<RuntimeRecord>{};
  return decode_json(*text, folder / record_name, [](const Json& json) -> Result<std::optional<RuntimeRecord>> {
    RuntimeRecord record;
    json.at("image").get_to(record.image_id);
    json.at("source").get_to(record.source);
    json.at("files").get_to(record.files);
    return std::optional{record};
  });
}

Result<> mark_as_runtime(const fs::path& staging, Fingerprints files, const RuntimeImage& image) {
  if (!path_exists(staging / "bin")) {
    return fail("it has no /bin, so it is not an RKE2 runtime image", "check runtime-image and the archive's tags");
  }
  TRY(make_directories(staging / "charts"));
  // JSON cannot spell names that are not UTF-8.
  std::erase_if(files, [](const auto& file) { return contains(pretty_json(Json(file)), "\uFFFD"); });
  const Json record{{"image", image.id}, {"source", image.source}, {"files", files}};
  TRY(write_file(staging / record_name, pretty_json(record), {.mode = 0644}));
  return write_file(staging / extracted_marker, image.reference, {.mode = 0644});
}

// The marker goes first, so what a crash leaves of the folder does not pass for complete.
Result<> remove_runtime(const fs::path& folder) {
  if (path_exists(folder / extracted_marker)) TRY(remove_path(folder / extracted_marker));
  return remove_path(folder);
}

// Named after a tag or a digest.
bool is_runtime_id(std::string_view name) {
  return (name.size() > 1 && name[0] == 'v' && name[1] >= '0' && name[1] <= '9') ||
         (name.size() == 64 && name.find_first_not_of("0123456789abcdef") == std::string_view::npos);
}

std::optional<Version> version_in_id(std::string_view id) {
  const auto version = parse_version(id.substr(0, id.rfind('-')));
  return version ? std::optional{*version} : std::nullopt;
}

// The paths of the shims that containerd has on record, and of every running program. The latter covers a shim that
// was started through the `bin` link.
Result<Strings> programs_in_use(const Root& root) {
  Strings programs;
  const fs::path tasks = root / (fs::path(containerd_state) / "io.containerd.runtime.v2.task/k8s.io");
  for (const std::string& task : TRY(list_directory(tasks))) {
    if (auto shim = TRY(read_if_present(tasks / task / "shim-binary-path"))) programs.push_back(std::move(*shim));
  }
  std::error_code ignored;
  const fs::path below = root.is_host() ? "/" : root.directory() / "";
  for (const std::string& process : list_directory("/proc").value_or(Strings{})) {
    const std::string program = fs::read_symlink(fs::path("/proc") / process / "exe", ignored);
    if (program.starts_with(below.native())) programs.push_back(program);
  }
  return programs;
}

}  // namespace

StagedLayers::~StagedLayers() { std::ignore = remove_path(folder); }

bool Runtimes::is_complete(const std::string& id) const {
  const fs::path place = root_ / folder(id);
  std::error_code absent;
  if (!fs::is_directory(place / "bin", absent) || !fs::is_directory(place / "charts", absent) ||
      !fs::is_regular_file(place / extracted_marker, absent)) {
    return false;
  }
  const auto record = read_runtime_record(place);
  if (!record || !*record) return record.has_value();
  return std::ranges::all_of(
      (*record)->files, [&](const auto& file) { return fs::exists(fs::symlink_status(place / file.first, absent)); });
}

Result<> Runtimes::verify(const std::string& id) const {
  const fs::path place = root_ / folder(id);
  Strings faults;
  for (const std::string_view name : {std::string_view("bin"), std::string_view("charts"), extracted_marker}) {
    if (!path_exists(place / name)) faults.push_back(fmt::format("{} is missing", name));
  }
  const auto record = read_runtime_record(place);
  if (!record) {
    faults.push_back(fmt::format("{} is unreadable", record_name));
  } else if (*record) {
    for (const auto& [name, fingerprint] : (*record)->files) {
      const auto found = fingerprint_of(place / name);
      if (found == fingerprint) continue;
      faults.push_back(fmt::format("{} {}", name, path_exists(place / name) ? "has changed" : "is missing"));
    }
  }
  for (const std::string_view name : {"containerd", "containerd-shim-runc-v2", "runc", "kubelet"}) {
    const std::string program = fmt::format("bin/{}", name);
    if (!record || (*record && !(*record)->files.contains(program))) continue;
    const auto status = stat_path(root_ / (folder(id) / program));
    if (status && (status->st_mode & 0111) == 0) faults.push_back(program + " is not executable");
    if (!*record && (!status || status->st_size == 0)) faults.push_back(program + " is missing or empty");
  }
  if (faults.empty()) return {};
  return fail(fmt::format("the runtime in {} is damaged: {}", folder(id), join(faults, ", ")),
              fmt::format("remove {} and restart the service, which unpacks it again", folder(id) / extracted_marker));
}

std::optional<Error> Runtimes::conflict(const std::string& id, const std::string& image_id,
                                        const std::string& source) const {
  const auto record = read_runtime_record(root_ / folder(id)).value_or(std::nullopt);
  if (!record || record->image_id == image_id) return std::nullopt;
  return Error{
      .origin = Origin{source},
      .problem = fmt::format("its runtime image ({:.19}) has the tag of the one in {} ({:.19}, from {}) but other "
                             "content; the unpacked one stays in use",
                             image_id, folder(id), record->image_id, record->source),
      .remedy = fmt::format("give the new image a tag of its own and set runtime-image; or remove {} and restart "
                            "the service, which unpacks it again",
                            folder(id) / extracted_marker),
  };
}

std::optional<std::string> Runtimes::active() const {
  std::error_code not_a_link;
  const fs::path target = (fs::read_symlink(root_.entry(layout_.bin()), not_a_link) / "").lexically_normal();
  if (not_a_link || target.parent_path().filename() != "bin") return std::nullopt;
  const std::string id = target.parent_path().parent_path().filename();
  return is_runtime_id(id) ? std::optional{id} : std::nullopt;
}

std::optional<std::string> Runtimes::active_release() const {
  const auto version = version_in_id(active().value_or(""));
  return version ? std::optional{version->text()} : std::nullopt;
}

std::optional<std::string> Runtimes::active_image() const {
  const auto id = active();
  return id ? read_if_present(root_ / (folder(*id) / extracted_marker)).value_or(std::nullopt) : std::nullopt;
}

Result<std::unique_ptr<StagedLayers>> Runtimes::stage(const std::vector<fs::path>& layers,
                                                      const std::stop_token& stop) const {
  auto staged = std::make_unique<StagedLayers>(root_ / layout_.runtimes() / staging_name);
  TRY(remove_path(staged->folder));
  TRY(make_directories(staged->folder));
  staged->files = TRY(extract_layers(layers, staged->folder, stop));
  staged->layers = layers;
  return staged;
}

Result<> Runtimes::unpack(const std::string& id, const RuntimeImage& image, const std::stop_token& stop,
                          std::unique_ptr<StagedLayers> staged) const {
  const fs::path parent = root_ / layout_.runtimes();
  TRY(require_exec_mount(parent));
  const std::string context = fmt::format("cannot unpack {} from {}", image.reference, image.source);
  if (!staged || staged->layers != image.layers) {
    staged.reset();
    staged = TRY(in_context(context, stage(image.layers, stop)));
  }
  TRY(in_context(context, mark_as_runtime(staged->folder, std::move(staged->files), image)));
  TRY(remove_path(root_.entry(download_folder())));
  TRY(remove_runtime(parent / id));
  return rename_synced(staged->folder, parent / id);
}

bool Runtimes::is_active(const std::string& id) const {
  std::error_code absent;
  return active() == id && fs::equivalent(root_ / layout_.bin(), root_ / (folder(id) / "bin"), absent);
}

Result<bool> Runtimes::activate(const std::string& id, const Reporter& reporter) const {
  const fs::path link = root_.entry(layout_.bin());
  const fs::path programs = root_ / (folder(id) / "bin");
  TRY(require_exec_mount(programs));
  if (!is_complete(id)) return fail(fmt::format("the runtime in {} is not complete", folder(id)));
  if (is_active(id)) return false;

  std::error_code absent;
  const auto before = active();
  if (before && before != id) {
    TRY(make_directories(root_ / layout_.state(), 0700));
    TRY(write_file(root_ / (layout_.state() / previous_name), *before + "\n"));
  }
  if (const auto status = fs::symlink_status(link, absent); fs::exists(status) && !fs::is_symlink(status)) {
    fs::path saved = link.native() + ".saved";
    for (int number = 2; path_exists(saved); ++number) saved = fmt::format("{}.saved-{}", link, number);
    TRY(rename_synced(link, saved));
    reporter.warning(event::none,
                     {.problem = fmt::format("{} was not a link; it is now {}", layout_.bin(), saved.filename()),
                      .remedy = "remove it once you have what you need from it"});
  }
  // Relative, so that it is right under --root too.
  TRY(replace_symlink(link, layout_.runtimes().filename() / id / "bin"));
  return true;
}

Result<Strings> Runtimes::retire() const {
  const fs::path parent = root_ / layout_.runtimes();
  TRY(remove_path(parent / staging_name));
  const auto current = active();
  if (!current) return Strings{};
  const auto previous = TRY(read_if_present(root_ / (layout_.state() / previous_name)));
  const auto current_version = version_in_id(*current);
  Strings old = TRY(list_directory(parent));
  std::erase_if(old, [&](const std::string& id) {
    return !is_runtime_id(id) || id == current || id + "\n" == previous ||
           (current_version && version_in_id(id) > current_version);
  });
  if (old.empty()) return old;

  const std::string in_use = join(TRY(programs_in_use(root_)), "\n");
  std::erase_if(old, [&](const std::string& id) { return contains(in_use, fmt::format("/{}/bin/", id)); });
  for (const std::string& id : old) TRY(remove_runtime(parent / id));
  return old;
}

}  // namespace podstage
