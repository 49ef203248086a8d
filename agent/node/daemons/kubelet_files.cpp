#include "node/daemons/kubelet_files.h"

#include <map>

#include "base/text.h"
#include "base/yaml/yaml.h"

namespace podstage {
namespace {

using DropIns = std::map<fs::path, std::string>;  // By the path below the folder, which is also their order.

// A file whose recorded content is lost counts as it is now.
Result<DropIns> recorded_drop_ins(const Root& root, const Daemon& kubelet) {
  DropIns drop_ins;
  const auto add = [&](const fs::path& path, std::string content) {
    const fs::path below = path.lexically_relative(kubelet_drop_ins(kubelet.layout));
    if (!below.empty() && *below.begin() != "..") drop_ins[below] = std::move(content);
  };
  for (const ManagedFile& file : kubelet.files) add(file.path, file.content);
  for (const OperatorFile& file : kubelet.operator_files) {
    const fs::path& place = file.copy.empty() ? file.path : file.copy;
    auto content = TRY(recorded_content(root, kubelet, file));
    if (!content) content = TRY(read_if_present(root / place));
    if (content) add(place, std::move(*content));
  }
  return drop_ins;
}

// The folder that holds the recorded drop-ins, and no others.
Result<fs::path> folder_of_recorded_drop_ins(const Root& root, const Daemon& kubelet) {
  const fs::path usual = kubelet_drop_ins(kubelet.layout);
  const DropIns recorded = TRY(recorded_drop_ins(root, kubelet));
  DropIns present;
  for (const fs::path& path : TRY(kubelet_files_below(root, usual))) {
    present[path.lexically_relative(usual)] = read_file(root / path).value_or("");
  }
  if (present == recorded) return usual;
  const fs::path copies = kubelet.layout.state() / usual.filename();
  TRY(remove_path(root / copies));
  for (const auto& [name, content] : recorded) TRY(ensure_file(root, {copies / name, content}));
  return copies;
}

}  // namespace

KubeletPorts kubelet_ports(const Root& root, const Daemon& kubelet) {
  std::vector<YamlNode> documents;
  for (const auto& [name, content] : recorded_drop_ins(root, kubelet).value_or(DropIns{})) {
    if (auto parsed = parse_yaml(content, name); parsed && !parsed->empty())
      documents.push_back(std::move(parsed->front()));
  }
  const auto setting = [&](std::string_view field, std::string_view flag) {
    std::string value;
    for (const YamlNode& document : documents) {
      if (const YamlNode* found = document.find(field)) value = found->text;
    }
    for (const std::string& word : kubelet.argv) {
      if (word.starts_with(flag)) value = word.substr(flag.size());
    }
    return value;
  };
  KubeletPorts ports{.health_address = setting("healthzBindAddress", "--healthz-bind-address=")};
  ports.api = parse_integer<std::uint16_t>(setting("port", "--port=")).value_or(ports.api);
  ports.health = parse_integer<std::uint16_t>(setting("healthzPort", "--healthz-port=")).value_or(ports.health);
  return ports;
}

Result<Strings> command_for_recorded_files(const Root& root, const Daemon& daemon) {
  Strings argv = daemon.argv;
  const auto replace = [&](const fs::path& named, const fs::path& copy) {
    for (std::string& word : argv) {
      if (const auto flag = cut(word, '='); flag && flag->second == named.native())
        word = fmt::format("{}={}", flag->first, copy);
    }
  };
  for (const OperatorFile& file : daemon.operator_files) {
    const auto recorded = TRY(recorded_content(root, daemon, file));
    if (recorded && read_file(root / file.path) != *recorded)
      replace(file.path, daemon.layout.saved_files() / file.digest);
  }
  if (daemon.unit == kubelet_unit)
    replace(kubelet_drop_ins(daemon.layout), TRY(folder_of_recorded_drop_ins(root, daemon)));
  return argv;
}

}  // namespace podstage
