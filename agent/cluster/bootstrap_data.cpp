#include "base/crypto.h"
#include "base/files.h"
#include "base/text.h"
#include "cluster/task.h"
#include "node/pki/bootstrap.h"
#include "node/pki/token.h"

namespace podstage {
namespace {

// The cluster's own, then the configured one: `rke2 token rotate` on another server makes that the right one.
Result<Strings> known_passwords(const Attempt& attempt) {
  const Token own{.file = attempt.config.layout().server() / "token"};
  Strings passwords;
  for (const Token* token : {&own, &attempt.config.settings.token}) {
    const std::string password = password_in_token(read_token(attempt.root, *token).value_or(""));
    if (!password.empty()) add_once(passwords, password);
  }
  if (!passwords.empty()) return passwords;
  return fail_at({own.file}, "the cluster's token is lost, so RKE2 cannot start here", "set `token` to that token");
}

Result<> create_bootstrap_data(const Attempt& attempt, EtcdEntry entry, const std::string& password) {
  BootstrapData files = TRY(read_bootstrap_files(attempt.root, attempt.config.layout()));
  for (const auto& [name, path] : bootstrap_paths(attempt.config.layout())) {
    if (files.contains(name)) continue;
    if (name != "IPSECKey") {  // Only the embedded registry reads that, so a new one is as good.
      return fail_at({path}, "the file is missing, so RKE2 cannot start on this cluster", "restore it from a backup");
    }
    files[name] = {to_hex(random_bytes(48)) + '\n', WallClock::now()};
    TRY(write_bootstrap_file(attempt.root, path, files[name]));
  }
  entry.value = encrypt_bootstrap(files, password);
  TRY(attempt.etcd.own->replace(entry, attempt.stop));
  attempt.reporter.info(event::none, "saved the bootstrap data in etcd, so that RKE2 can start on this cluster");
  return {};
}

// As in RKE2, the later of two versions wins. RKE2 exits if that is the file; a lone server's is saved instead.
Result<> reconcile_bootstrap_data(const Attempt& attempt, EtcdEntry entry, const std::string& password) {
  constexpr std::chrono::seconds tolerance{3};
  const Layout& layout = attempt.config.layout();
  BootstrapData stored = TRY(decrypt_bootstrap(entry.value, password));
  const BootstrapData files = TRY(read_bootstrap_files(attempt.root, layout));
  Strings edited;
  for (const auto& [name, path] : bootstrap_paths(layout)) {
    const auto file = files.find(name);
    BootstrapFile& theirs = stored[name];
    if (theirs.content == (file == files.end() ? "" : file->second.content)) continue;
    if (file != files.end() && (theirs.content.empty() || file->second.modified >= theirs.modified + tolerance)) {
      theirs = file->second;
      edited.push_back(path);
      continue;
    }
    TRY(write_bootstrap_file(attempt.root, path, theirs));
    attempt.reporter.warning(event::none, {Origin{path}, "the cluster has a later version, which is now in this file",
                                           "reload podstage, so that the programs read it"});
  }
  if (edited.empty()) return {};
  if (attempt.config.runs(Component::etcd) &&
      TRY(attempt.etcd.own->members(EtcdClient::View::agreed, attempt.stop)).size() == 1) {
    std::erase_if(stored, [](const auto& file) { return file.second.content.empty(); });
    entry.value = encrypt_bootstrap(stored, password);
    TRY(attempt.etcd.own->replace(entry, attempt.stop));
    attempt.reporter.info(event::none, "saved in the bootstrap data in etcd: " + join(edited, ", "));
    return {};
  }
  return fail_at({edited.front()}, "the file differs from the other servers', so RKE2 would not start here",
                 "copy it from another server; to change it everywhere, use RKE2's `secrets-encrypt` or `certificate "
                 "rotate-ca`");
}

Result<> update_bootstrap_data(const Attempt& attempt) {
  const Strings passwords = TRY(known_passwords(attempt));
  const std::vector<EtcdEntry> entries = TRY(attempt.etcd.own->list(std::string(bootstrap_prefix), attempt.stop));
  if (entries.empty()) return create_bootstrap_data(attempt, {bootstrap_key(passwords.front())}, passwords.front());
  for (const std::string& password : passwords) {
    const auto entry = std::ranges::find(entries, bootstrap_key(password), &EtcdEntry::key);
    if (entry == entries.end()) continue;
    // An empty value is the lock of an RKE2 that did not finish its first start.
    TRY((entry->value.empty() ? create_bootstrap_data : reconcile_bootstrap_data)(attempt, *entry, password));
    if (password == passwords.back()) return {};
    break;
  }
  return fail({attempt.config.settings.origin("token").value_or(Origin{attempt.config.layout().server() / "token"}),
               "this is not the cluster's token, so RKE2 would not start here",
               "set `token` to the one that the cluster was made with, or that `rke2 token rotate` gave it"});
}

}  // namespace

Result<> keep_bootstrap_data(const Attempt& attempt) {
  const Result<> updated = update_bootstrap_data(attempt);
  if (updated || updated.error().kind != ErrorKind::invalid) return updated;
  add_once(attempt.report.failed, updated.error());
  return {};
}

}  // namespace podstage
