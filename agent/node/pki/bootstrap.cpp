#include "node/pki/bootstrap.h"

#include <fcntl.h>

#include "base/crypto.h"
#include "base/json.h"
#include "base/managed_file.h"
#include "base/text.h"

namespace podstage {
namespace {

constexpr int key_rounds = 4096;

}  // namespace

std::map<std::string, fs::path> bootstrap_paths(const Layout& layout) {
  std::map<std::string, fs::path> paths{{"ServiceKey", layout.tls() / "service.key"},
                                        {"PasswdFile", layout.cred() / "passwd"},
                                        {"IPSECKey", layout.cred() / "ipsec.psk"},
                                        {"EncryptionConfig", layout.cred() / "encryption-config.json"},
                                        {"EncryptionHash", layout.cred() / "encryption-state.json"}};
  for (const auto& [name, stem] : std::map<std::string, std::string>{{"ServerCA", "server-ca"},
                                                                     {"ClientCA", "client-ca"},
                                                                     {"RequestHeaderCA", "request-header-ca"},
                                                                     {"ETCDServerCA", "etcd/server-ca"},
                                                                     {"ETCDPeerCA", "etcd/peer-ca"}}) {
    paths[name] = layout.tls() / (stem + ".crt");
    paths[name + "Key"] = layout.tls() / (stem + ".key");
  }
  return paths;
}

Result<BootstrapData> read_bootstrap_files(const Root& root, const Layout& layout) {
  BootstrapData data;
  for (const auto& [name, path] : bootstrap_paths(layout)) {
    std::string content = TRY(read_if_present(root / path, mib)).value_or("");
    const auto status = stat_path(root / path);
    if (status && !content.empty()) data[name] = {std::move(content), WallClock::from_time_t(status->st_mtime)};
  }
  return data;
}

Result<> write_bootstrap_file(const Root& root, const fs::path& path, const BootstrapFile& file) {
  if (const auto old = TRY(read_if_present(root / path, mib))) {
    TRY(ensure_file(root, {fmt::format("{}.replaced-{}", path, sha256_hex(*old).substr(0, 12)), *old}));
  }
  TRY(ensure_file(root, {path, file.content}));
  const timespec time{.tv_sec = WallClock::to_time_t(file.modified)};
  const timespec times[] = {time, time};
  return ::utimensat(AT_FDCWD, (root / path).c_str(), times, 0) == 0 ? Result<>{} : path_failure("date", root / path);
}

std::string bootstrap_key(std::string_view password) {
  return fmt::format("{}/{}", bootstrap_prefix, sha256_hex(password).substr(0, 12));
}

Result<> adopt_bootstrap_files(const Root& root, const Layout& layout, const BootstrapData& data) {
  for (const fs::path& folder : {layout.server(), layout.tls()}) TRY(make_directories(root / folder, 0700));
  for (const auto& [name, path] : bootstrap_paths(layout)) {
    const auto file = data.find(name);
    if (file == data.end() || file->second.content.empty() || read_file(root / path, mib) == file->second.content)
      continue;
    TRY(write_bootstrap_file(root, path, file->second));
  }
  return {};
}

std::string encode_bootstrap(const BootstrapData& data) {
  Json json = Json::object();
  for (const auto& [name, file] : data) {
    json[name] = {{"Timestamp", format_time(file.modified)}, {"Content", to_base64(file.content)}};
  }
  return json.dump();
}

Result<BootstrapData> decode_bootstrap(std::string_view text) {
  const Failure damaged = fail("the cluster's bootstrap data is damaged", "restore an earlier snapshot of etcd");
  auto data = decode_json(text, {}, [&](const Json& json) -> Result<BootstrapData> {
    BootstrapData files;
    for (const auto& [name, file] : json.items()) {
      const auto content = from_base64(file.at("Content").is_null() ? "" : file.at("Content").get<std::string>());
      const auto modified = parse_time(file.at("Timestamp"));
      if (!content || !modified) return damaged;
      files[name] = {*content, *modified};
    }
    return files;
  });
  return data ? data : damaged;
}

std::string encrypt_bootstrap(const BootstrapData& data, std::string_view password) {
  const std::string salt = to_hex(random_bytes(8));
  return salt + ':' + to_base64(seal(derive_key(password, salt, key_rounds), encode_bootstrap(data)));
}

Result<BootstrapData> decrypt_bootstrap(std::string_view value, std::string_view password) {
  const auto [salt, sealed] = cut(value, ':').value_or(std::pair{"", ""});
  return decode_bootstrap(
      unseal(derive_key(password, salt, key_rounds), from_base64(sealed).value_or("")).value_or(""));
}

}  // namespace podstage
