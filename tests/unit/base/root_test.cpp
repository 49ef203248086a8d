#include "base/root.h"

#include "support/checks.h"
#include "support/scratch.h"

namespace podstage::test {

TEST_CASE("No path leads out of a root", "[root]") {
  const ScratchDir dir;
  const Root root = dir.root();
  dir.write("etc/real", "");

  SECTION("by ..") { CHECK(root / "/../../etc/real" == dir / "etc/real"); }
  SECTION("by an absolute link") {
    fs::create_symlink("/etc", dir / "link");
    CHECK(root / "/link/real" == dir / "etc/real");
  }
  SECTION("by a relative link that climbs") {
    fs::create_symlink("../../../../../etc/real", dir / "etc/link");
    CHECK(root / "/etc/link" == dir / "etc/real");
  }
  SECTION("by a loop of links") {
    fs::create_symlink("/loop", dir / "loop");
    CHECK_FALSE(fs::exists(root / "/loop"));
    CHECK(root / "/loop" != dir / "loop");
  }
}

TEST_CASE("An entry is the link itself", "[root]") {
  const ScratchDir dir;
  fs::create_symlink("/elsewhere", dir / "bin");
  CHECK(dir.root().entry("/bin") == dir / "bin");
  CHECK(dir.root() / "/bin" == dir / "elsewhere");
}

TEST_CASE("Only / is the host, however it is spelt", "[root]") {
  CHECK(Root{}.is_host());
  CHECK(Root{"/etc/.."}.is_host());
  CHECK_FALSE(ScratchDir().root().is_host());
}

}  // namespace podstage::test
