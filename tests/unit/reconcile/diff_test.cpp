#include "reconcile/plan/diff.h"

#include "support/checks.h"

namespace podstage::test {

TEST_CASE("A diff shows two lines around each change", "[diff]") {
  CHECK(masked_diff("a\nb\nc\nd\ne\nf\ng\n", "a\nb\nc\nD\ne\nf\ng\n") ==
        Strings{"@@ -2,5 +2,5 @@", " b", " c", "-d", "+D", " e", " f"});
  CHECK(masked_diff("a\n", "a\n").empty());
}

TEST_CASE("A hunk's header counts its lines as diff -u does", "[diff]") {
  CHECK(masked_diff("", "a\nb\n") == Strings{"@@ -0,0 +1,2 @@", "+a", "+b"});
  CHECK(masked_diff("a\n", "") == Strings{"@@ -1 +0,0 @@", "-a"});
  CHECK(masked_diff("a\nb\nc\nd\ne\nf\n", "b\nc\nd\ne\nf\ng\n") ==
        Strings{"@@ -1,3 +1,2 @@", "-a", " b", " c", "@@ -5,2 +4,3 @@", " e", " f", "+g"});
}

TEST_CASE("A changed secret is a changed line that shows neither value", "[diff]") {
  CHECK(masked_diff("password = 'old'\n", "password = 'new'\n") ==
        Strings{"@@ -1 +1 @@", "-password = ********", "+password = ********"});
}

}  // namespace podstage::test
