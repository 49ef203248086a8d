#include "reconcile/diff.h"

#include "support/checks.h"

namespace podstage::test {

TEST_CASE("A diff shows two lines around each change", "[diff]") {
  CHECK(masked_diff("a\nb\nc\nd\ne\nf\ng\n", "a\nb\nc\nD\ne\nf\ng\n") ==
        Strings{"@@ -2 +2 @@", " b", " c", "-d", "+D", " e", " f"});
  CHECK(masked_diff("a\n", "a\n").empty());
}

TEST_CASE("A changed secret is a changed line that shows neither value", "[diff]") {
  CHECK(masked_diff("password = 'old'\n", "password = 'new'\n") ==
        Strings{"@@ -1 +1 @@", "-password = ********", "+password = ********"});
}

}  // namespace podstage::test
