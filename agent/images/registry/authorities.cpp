#include "images/registry/authorities.h"

#include <openssl/err.h>
#include <openssl/pem.h>

#include "base/files.h"
#include "base/text.h"

namespace podstage {
namespace {

// One damaged file would make libcurl refuse them all.
bool holds_certificates(const fs::path& path) {
  const std::string text = read_file(path).value_or("");
  const Handle<BIO, BIO_free> input{BIO_new_mem_buf(text.data(), static_cast<int>(text.size()))};
  STACK_OF(X509_INFO)* found = PEM_X509_INFO_read_bio(input.get(), nullptr, nullptr, const_cast<char*>(""));
  const bool has_some = sk_X509_INFO_num(found) > 0;
  sk_X509_INFO_pop_free(found, X509_INFO_free);
  ERR_clear_error();
  return has_some;
}

// The first bundle that exists, and all that is in the folders.
void add_authorities(const Root& root, const Environment& environment, std::vector<fs::path>& files) {
  const auto add = [&](const fs::path& path) {
    std::error_code absent;
    const fs::path real = fs::canonical(root / path, absent);
    if (!absent && !has_item(files, real) && holds_certificates(real)) files.push_back(real);
    return !absent;
  };
  const std::string bundle = value_of(environment, "SSL_CERT_FILE");
  const Strings usual{"/etc/ssl/certs/ca-certificates.crt",
                      "/etc/pki/tls/certs/ca-bundle.crt",
                      "/etc/ssl/ca-bundle.pem",
                      "/etc/pki/tls/cacert.pem",
                      "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",
                      "/etc/ssl/cert.pem"};
  std::ignore = std::ranges::any_of(bundle.empty() ? usual : Strings{bundle}, add);
  const std::string folders = value_of(environment, "SSL_CERT_DIR");
  for (const fs::path folder : split(folders.empty() ? "/etc/ssl/certs:/etc/pki/tls/certs" : folders, ':')) {
    for (const std::string& name : list_directory(root / folder).value_or(Strings{})) add(folder / name);
  }
}

}  // namespace

std::vector<fs::path> system_authorities(const Root& root, const Environment& environment) {
  std::vector<fs::path> files;
  add_authorities(root, environment, files);
  if (!root.is_host()) add_authorities(Root{}, environment, files);
  return files;
}

}  // namespace podstage
