#include "reconcile/plan/causes.h"
#include "support/checks.h"

namespace podstage::test {

TEST_CASE("A component's last lines pick the cause to blame", "[causes]") {
  const Cause verbosity{.name = "kube-apiserver-arg", .value = "v=2", .origin = Origin{"config.yaml", 2}};
  const Cause typo{.name = "kube-apiserver-arg", .value = "--audit-log-maxag=7", .origin = Origin{"config.yaml", 3}};
  const Cause policy{.kind = Cause::Kind::file, .name = "/etc/audit.yaml"};
  const Causes causes{verbosity, typo, policy};

  CHECK(blame(causes, {"v2 starting", "Error: unknown flag: --audit-log-maxag"}) == Causes{typo});
  CHECK(blame(causes, {"loading audit policy file /etc/audit.yaml: bad level"}) == Causes{policy});
  CHECK(blame(causes, {"segmentation fault"}) == causes);
}

}  // namespace podstage::test
