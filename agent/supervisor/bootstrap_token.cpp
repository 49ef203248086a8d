#include "supervisor/bootstrap_token.h"

#include "base/crypto.h"
#include "base/json.h"
#include "node/pods/document.h"

namespace podstage {

BootstrapToken BootstrapToken::read(const Json& object) {
  const auto field = [&](const std::string& name) {
    return from_base64(text_at(object, "/data/" + name)).value_or("");
  };
  BootstrapToken token{
      .id = field("token-id"), .expires = parse_time(field("expiration")), .description = field("description")};
  for (const std::string usage : {"authentication", "signing"}) {
    if (field("usage-bootstrap-" + usage) == "true") token.usages.push_back(usage);
  }
  if (const std::string groups = field("auth-extra-groups"); !groups.empty()) token.groups = split(groups, ',');
  if (text_at(object, "/metadata/name") == token.secret_name() && !is_being_deleted(object) &&
      (token.expires || field("expiration").empty())) {
    token.secret = field("token-secret");
  }
  return token;
}

Json BootstrapToken::as_secret() const {
  Json data{{"token-id", id}, {"token-secret", secret}};
  if (expires) data["expiration"] = format_time(*expires);
  if (!description.empty()) data["description"] = description;
  if (!groups.empty()) data["auth-extra-groups"] = join(groups, ",");
  for (const std::string& usage : usages) data["usage-bootstrap-" + usage] = "true";
  return {{"apiVersion", "v1"},
          {"kind", "Secret"},
          {"metadata", {{"name", secret_name()}}},
          {"type", "bootstrap.kubernetes.io/token"},
          {"stringData", data}};
}

bool BootstrapToken::accepts(std::string_view given_secret, WallClock::time_point now) const {
  return is_same_secret(given_secret, secret) && !secret.empty() && has_item(usages, "authentication") &&
         (!expires || now < *expires);
}

}  // namespace podstage
