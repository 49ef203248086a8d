#include "base/lock.h"
#include "base/managed_file.h"
#include "support/checks.h"
#include "support/scratch.h"

namespace podstage::test {

TEST_CASE("A managed file is written only when it differs", "[files]") {
  const ScratchDir dir;
  ManagedFile file{.path = "/a/b/file", .content = "one", .mode = 0644};
  const auto mode_of = [&](const char* path) { return static_cast<int>(fs::status(dir / path).permissions()); };
  REQUIRE(must(ensure_file(dir.root(), file)));
  CHECK(mode_of("a") == 0755);
  CHECK(mode_of("a/b") == 0700);
  const auto before = dir.snapshot();

  SECTION("an equal one is not touched") {
    CHECK_FALSE(must(ensure_file(dir.root(), file)));
    CHECK(dir.snapshot() == before);
  }
  SECTION("new content replaces it and leaves nothing beside it") {
    file.content = "two";
    CHECK(must(ensure_file(dir.root(), file)));
    CHECK(dir.read(file.path) == "two");
    CHECK(must(list_directory(dir / "a/b")) == Strings{"file"});
  }
  SECTION("a wrong mode is mended") {
    file.mode = 0600;
    CHECK_FALSE(must(ensure_file(dir.root(), file)));
    CHECK(mode_of("a/b/file") == 0600);
  }
  SECTION("one that is never rewritten keeps its bytes") {
    file.content = "two";
    file.rewrite = ManagedFile::Rewrite::never;
    CHECK_FALSE(must(ensure_file(dir.root(), file)));
    CHECK(dir.snapshot() == before);
  }
}

TEST_CASE("A failed write leaves no temporary file", "[files]") {
  const ScratchDir dir;
  dir.write("target/inside", "");
  CHECK_THAT(error_of(write_file(dir / "target", "text")), Contains("target: Is a directory"));
  CHECK(must(list_directory(dir.path())) == Strings{"target"});
}

TEST_CASE("Reading stops at its limit, and never waits for a pipe", "[files]") {
  const ScratchDir dir;
  CHECK_THAT(error_of(read_file("/dev/zero", 64 * kib)), Contains("larger than the limit of 64 KiB"));
  REQUIRE(::mkfifo((dir / "pipe").c_str(), 0600) == 0);
  CHECK(must(read_file(dir / "pipe")).empty());
  CHECK_FALSE(must(read_if_present(dir / "absent")).has_value());
}

TEST_CASE("A second writer is told who holds the lock", "[lock]") {
  const ScratchDir dir;
  {
    const WriterLock lock = must(WriterLock::take(dir.root(), "server"));
    CHECK_THAT(error_of(WriterLock::take(dir.root(), "apply")), Contains("systemctl reload podstage-server"));
  }
  CHECK(WriterLock::take(dir.root(), "apply").has_value());
}

}  // namespace podstage::test
