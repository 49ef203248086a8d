#include "node/daemons/kubelet_review.h"

#include <set>
#include "base/json.h"
#include "base/text.h"
#include "base/yaml/yaml.h"
#include "config/host/review.h"
#include "config/settings/quantities.h"
#include "node/daemons/daemon_facts.h"

namespace podstage {
namespace {

struct KubeletFile {
  fs::path path;
  Result<std::vector<YamlNode>> documents;

  [[nodiscard]] const YamlNode* find(std::string_view key) const {
    return documents && !documents->empty() ? documents->front().find(key) : nullptr;
  }
};

// In the kubelet's order. One that cannot be read is left out: gather_kubelet_facts() tells that.
std::vector<KubeletFile> read_kubelet_files(const Root& root, const NodeConfig& config) {
  std::vector<OperatorFile> files = kubelet_setting_files(root, config).value_or(std::vector<OperatorFile>{});
  std::ranges::sort(files, {}, [](const OperatorFile& file) { return file.copy.empty() ? file.path : file.copy; });
  std::vector<KubeletFile> read;
  for (const OperatorFile& file : files) {
    if (const auto text = read_file(root / file.path, mib)) read.push_back({file.path, parse_yaml(*text, file.path)});
  }
  return read;
}

DiskEviction eviction_from(const std::map<std::string, Value>& thresholds) {
  DiskEviction eviction{.fraction = 0};
  for (const auto& [signal, value] : thresholds) {
    const auto quantity = parse_quantity(value.text.substr(0, value.text.find('%')));
    if (!signal.ends_with("fs.available") || !quantity) continue;
    if (!value.origin.file.empty()) eviction.origin = value.origin;
    if (!value.text.ends_with('%')) {
      eviction.bytes = std::max(eviction.bytes, static_cast<std::uint64_t>(amount_of(*quantity)));
    } else if (value.text != "100%") {  // The kubelet's spelling of "never".
      eviction.fraction = std::max(eviction.fraction, amount_of(*quantity) / 100);
    }
  }
  return eviction;
}

// Unlike a flag, a field must also have the right type in YAML.
std::optional<std::string_view> field_misfit(std::string_view type, const YamlNode& node) {
  const Json value = yaml_to_json(node);
  if (value.is_null() || type == "any") return std::nullopt;
  const auto unless = [](bool fits, std::string_view looks) { return fits ? std::nullopt : std::optional{looks}; };
  if (type == "bool") return unless(value.is_boolean(), "true or false, without quotes");
  if (type == "text") return unless(value.is_string(), "a text; a number needs quotes here");
  if (type == "list") return unless(value.is_array(), "a list");
  if (type == "pairs") return unless(value.is_object(), "a map of `name: value` lines");
  if (type == "duration") return misfit(type, value.is_string() ? node.text : "");
  return value.is_number() ? misfit(type, value.dump()) : "a number, without quotes";
}

void review_field(const ProgramNames& fields, const fs::path& file, const YamlPair& pair, Diagnostics& found) {
  const Origin origin{file, pair.line};
  const KnownName* field = fields.find(pair.key);
  if (field == nullptr) {
    if (!fields.is_complete() || pair.key == "apiVersion" || pair.key == "kind") return;
    return warn(found, origin,
                fmt::format("the kubelet 1.{} has no setting {:?}, and ignores it", fields.minor(), pair.key),
                remedy_for_unknown(fields, pair.key, found));
  }
  if (const auto wanted = field_misfit(field->type, pair.value)) {
    return warn(found, origin, fmt::format("the kubelet will not start with this value of {}", pair.key),
                fmt::format("write {}", *wanted));
  }
  if (field->type != "pairs") return;
  const ProgramNames gates("kubernetes", "gate", fields.minor());
  for (const YamlPair& entry : pair.value.pairs) {
    Result<> checked;
    if (pair.key == "featureGates") {
      checked = check_gate(gates, entry.key,
                           yaml_to_json(entry.value).is_boolean() ? yaml_to_json(entry.value).dump() : "", found);
    } else if (field_misfit("text", entry.value)) {
      checked = fail(fmt::format("{} in {} is not a text", entry.key, pair.key), "put the value in quotes");
    }
    if (checked) continue;
    warn(found, Origin{file, entry.line}, checked.error().problem + ", so the kubelet will not start",
         checked.error().remedy);
  }
}

void review_file(const ProgramNames& fields, const KubeletFile& file, Diagnostics& found) {
  if (!file.documents) {
    const Error& error = file.documents.error();
    return warn(found, error.origin, "the kubelet will not start with this file: " + error.problem, error.remedy);
  }
  for (const auto& [key, wanted] :
       {std::pair{"apiVersion", "kubelet.config.k8s.io/v1beta1"}, {"kind", "KubeletConfiguration"}}) {
    const YamlNode* node = file.find(key);
    if (node != nullptr && node->text == wanted) continue;
    return warn(found, Origin{file.path, node != nullptr ? node->line : 1},
                fmt::format("the kubelet will not start with this file: its {} is {}", key,
                            node != nullptr ? "wrong" : "missing"),
                "start the file with `apiVersion: kubelet.config.k8s.io/v1beta1` and `kind: KubeletConfiguration`");
  }
  for (const YamlPair& pair : file.documents->front().pairs) review_field(fields, file.path, pair, found);
  if (file.documents->size() == 1) return;
  warn(found, Origin{file.path, file.documents->at(1).line}, "the kubelet ignores this second YAML document",
       "move it to a file of its own");
}

}  // namespace

KubeletLimits kubelet_limits(const Root& root, const NodeConfig& config) {
  std::map<std::string, Value> thresholds{{"nodefs.available", {"5%"}}, {"imagefs.available", {"5%"}}};
  std::string max_pods;
  std::string port;
  for (const KubeletFile& file : read_kubelet_files(root, config)) {
    if (const YamlNode* node = file.find("maxPods")) max_pods = node->text;
    if (const YamlNode* node = file.find("port")) port = node->text;
    if (const YamlNode* node = file.find("evictionHard")) {
      for (const YamlPair& pair : node->pairs) thresholds[pair.key] = {pair.value.text, {file.path, pair.line}};
    }
  }
  const Arguments& arguments = config.settings.kubelet_arguments;
  // The files' thresholds add up, but the flag replaces them all.
  if (find_argument(arguments, "eviction-hard") != nullptr) thresholds.clear();
  for (const Argument& argument : arguments) {
    if (argument.name == "max-pods") max_pods = argument.value;
    if (argument.name == "port") port = argument.value;
    for (const std::string& piece : argument.name == "eviction-hard" ? split(argument.value, ',') : Strings{}) {
      if (const auto parts = cut(piece, '<')) {
        thresholds[std::string(trim(parts->first))] = {std::string(trim(parts->second)),
                                                       argument.origin.value_or(Origin{})};
      }
    }
  }
  KubeletLimits limits{eviction_from(thresholds)};
  if (const std::size_t pods = parse_integer<std::size_t>(max_pods).value_or(0); pods > 0) limits.max_pods = pods;
  limits.port = parse_integer<std::uint16_t>(port).value_or(limits.port);
  return limits;
}

void review_kubelet_files(const Root& root, const NodeConfig& config, Diagnostics& found) {
  for (const KubeletFile& file : read_kubelet_files(root, config)) {
    review_file({"kubelet", "field", config.release.version.minor}, file, found);
  }
  std::set<fs::path> folders{kubelet_drop_ins(config.layout())};
  if (const Argument* named = find_argument(config.settings.kubelet_arguments, "config-dir")) {
    folders.insert((fs::path("/") / named->value / "").lexically_normal().parent_path());
  }
  const Argument* main_file = find_argument(config.settings.kubelet_arguments, "config");
  for (const fs::path& folder : folders) {
    for (const std::string& name : list_directory(root / folder).value_or(Strings{})) {
      if (!name.ends_with(".yaml") && !name.ends_with(".yml") && !name.ends_with(".json")) continue;
      if (main_file != nullptr && folder / name == main_file->value) continue;
      warn(found, Origin{folder / name}, "the kubelet ignores this file, as its name does not end in .conf",
           "rename it");
    }
  }
}

}  // namespace podstage
