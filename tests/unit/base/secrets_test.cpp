#include "base/secrets.h"

#include "support/checks.h"

namespace podstage::test {

TEST_CASE("A value is hidden by the name before it", "[secrets]") {
  const auto [line, shown] = GENERATE(table<std::string, std::string>({
      {"- --oidc-client-secret=hunter2", "- --oidc-client-secret=********"},
      {"AWS_SECRET_ACCESS_KEY=/hunter2 and more", "AWS_SECRET_ACCESS_KEY=********"},
      {"value: http://me:hunter@2@proxy:3128", "value: http://me:********@proxy:3128"},
      {"  password = 'hunter2'", "  password = ********"},
      {"  auth = \"aHVudGVyMg==\"", "  auth = ********"},
      {"identitytoken: hunter2", "identitytoken: ********"},
      {"Authorization = ['Bearer hunter2']", "Authorization = ********"},
  }));
  CHECK(mask_secrets({line}) == Strings{shown});
}

TEST_CASE("Paths, switches and prose stay readable", "[secrets]") {
  const std::string line = GENERATE("- --token-auth-file=/etc/tokens", "- --use-service-account-credentials=true",
                                    "  client-cert-auth: true", "failed to get a token from the server");
  CHECK(mask_secrets({line}) == Strings{line});
}

TEST_CASE("A container's variable is hidden by the line above it", "[secrets]") {
  CHECK(mask_secrets({"- name: DB_PASS", "  value: hunter2", "- name: TZ", "  value: UTC"}) ==
        Strings{"- name: DB_PASS", "  value: ********", "- name: TZ", "  value: UTC"});
}

}  // namespace podstage::test
