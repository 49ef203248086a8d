#include "reconcile/state/store.h"

#include "base/crypto.h"
#include "base/json.h"
#include "base/text.h"
#include "images/import/job.h"
#include "node/etcd/data.h"
#include "reconcile/state/stored_json.h"

namespace podstage {
namespace {

// Names the data folder, when that is not the default one.
const fs::path data_dir_pointer = "/var/lib/podstage/data-dir";

Json state_json(const State& state) {
  Json json{{"latest", state.latest},
            {"current", state.current},
            {"proven", state.proven},
            {"rolled_back", state.rolled_back},
            {"manifests", state.manifests}};
  if (state.trial) json["trial"] = *state.trial;
  if (state.held) json["held"] = {{"fingerprint", state.held->fingerprint}, {"reason", state.held->reason}};
  if (state.service) {
    Json& service = json["service"];
    service["role"] = name_of(state.service->role);
    service["flags"] = state.service->flags;
    service["environment"] = as_pairs(state.service->environment);
    if (state.service->config) service["config"] = *state.service->config;
  }
  return json;
}

State read_state(const Json& json) {
  State state{.latest = json.at("latest"), .current = json.at("current"), .proven = json.at("proven")};
  json.at("rolled_back").get_to(state.rolled_back);
  json.at("manifests").get_to(state.manifests);
  if (json.contains("trial")) state.trial = json["trial"].get<Strings>();
  if (json.contains("held")) state.held = HeldInput{json["held"].at("fingerprint"), json["held"].at("reason")};
  if (json.contains("service")) {
    const Json& service = json["service"];
    state.service.emplace().role = service.at("role") == "agent" ? Role::agent : Role::server;
    service.at("flags").get_to(state.service->flags);
    state.service->environment = as_environment(service.at("environment").get<KeyValues>());
    if (service.contains("config")) state.service->config = service["config"].get<std::string>();
  }
  return state;
}

template <class T, class Read>
Result<T> read_stored(const Root& root, const fs::path& path, const Read& read) {
  auto value = decode_json(TRY(read_file(root / path)), path, [&](const Json& json) -> Result<T> {
    const int format = json.at("format");
    if (format <= Store::format) return read(json);
    return fail_at({path},
                   fmt::format("a newer podstage wrote this file: it has format {}, and this podstage knows up to {}",
                               format, Store::format),
                   "install that podstage again, or a later one");
  });
  if (!value && value.error().remedy.empty()) {
    value.error().remedy =
        "restore the file from a backup; or move its folder away and take the node over again "
        "with podstage-take-over: true, which loses only the history";
  }
  return value;
}

}  // namespace

std::vector<Reference> StoredState::images_in_use() const {
  std::vector<Reference> images;
  if (!current) return images;
  for (const NeededImage& image : needed_images(current->spec.config())) images.push_back(image.reference);
  return images;
}

Result<> check_etcd_data(const Root& root, const StoredState& stored, const NodeConfig& config) {
  // A server that was wiped gets the data from the others.
  if (!config.runs(Component::etcd) || waits_to_join(root, config)) return {};
  const bool has_run =
      stored.owned ? stored.state.proven && stored.current && stored.current->spec.config().runs(Component::etcd)
                   : path_exists(root / manifest_path(config.layout(), Component::etcd));
  return require_etcd_data(root, config.layout(), has_run);
}

Store Store::last_used(const Root& root) {
  const std::string folder{trim(read_file(root / data_dir_pointer).value_or(""))};
  return {root, folder.empty() ? Layout{} : Layout{folder}};
}

fs::path Store::generation_path(int number) const {
  return layout_.state() / "generations" / fmt::format("{}.json", number);
}

Result<StoredState> Store::read() const {
  StoredState stored;
  if (!path_exists(root_ / state_path())) return stored;
  stored.owned = true;
  stored.state = TRY(read_stored<State>(root_, state_path(), read_state));
  if (stored.state.current > 0) stored.current = TRY(read_generation(stored.state.current));
  if (stored.state.trial) stored.trial = TRY(read_generation(stored.state.latest + 1));
  return stored;
}

Result<> Store::require_readable() const {
  if (::access((root_ / state_path()).c_str(), R_OK) == 0 || errno != EACCES) return {};
  return fail(fmt::format("the state of this node is unknown, because this user cannot read {}", layout_.state()),
              "run the command as root");
}

Result<Generation> Store::read_generation(int number) const {
  return read_stored<Generation>(root_, generation_path(number),
                                 [](const Json& json) { return json.get<Generation>(); });
}

Result<std::vector<int>> Store::numbers(const State& state) const {
  std::vector<int> numbers;
  for (const fs::path name : TRY(list_directory(root_ / generation_path(0).parent_path()))) {
    const auto number = parse_integer<int>(name.stem().native());
    if (number && name.extension() == ".json" && *number <= state.latest) numbers.push_back(*number);
  }
  std::ranges::sort(numbers);
  return numbers;
}

Result<> Store::write_json(const fs::path& path, Json json) const {
  json["format"] = format;
  TRY(make_directories(root_ / layout_.state(), 0700));
  TRY(ensure_file(root_, {.path = path, .content = pretty_json(json)}));
  return {};
}

Result<> Store::write(const State& state) const {
  if (layout_ == Layout{}) {
    TRY(remove_path(root_.entry(data_dir_pointer)));
  } else {
    TRY(ensure_file(root_, {.path = data_dir_pointer, .content = layout_.data_dir.native() + '\n'}));
  }
  return write_json(state_path(), state_json(state));
}

Result<> Store::write(const Generation& generation) const {
  return write_json(generation_path(generation.number), generation);
}

Result<> Store::prune(const State& state) const {
  std::vector<int> others = TRY(numbers(state));
  std::erase(others, state.current);
  for (std::size_t i = 0; i + kept_generations <= others.size(); ++i) {
    TRY(remove_path(root_ / generation_path(others[i])));
  }
  return prune_files(state);
}

Result<> Store::save_files(const NodeSpec& spec) const {
  for (const auto& [path, digest] : spec.operator_files()) {
    const fs::path copy = layout_.saved_files() / digest;
    if (path_exists(root_ / copy)) continue;
    const auto content = read_file(root_ / path);
    if (content && sha256_hex(*content) == digest) TRY(ensure_file(root_, {copy, *content}));
  }
  return {};
}

Result<> Store::prune_files(const State& state) const {
  Strings unused = TRY(list_directory(root_ / layout_.saved_files()));
  const std::vector<int> kept = TRY(numbers(state));
  // The newest first, which as a rule uses them all.
  for (auto number = kept.rbegin(); number != kept.rend() && !unused.empty(); ++number) {
    const auto generation = read_generation(*number);
    if (!generation) return {};  // Nobody knows which copies it needs.
    for (const auto& [path, digest] : generation->spec.operator_files()) std::erase(unused, digest);
  }
  for (const std::string& name : unused) TRY(remove_path(root_ / (layout_.saved_files() / name)));
  return {};
}

}  // namespace podstage
