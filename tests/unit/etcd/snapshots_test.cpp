#include <rapidcheck.h>

#include "peers/s3/signature.h"
#include "snapshots/standing.h"
#include "snapshots/stream.h"
#include "support/test_node.h"

namespace podstage::test {

TEST_CASE("A schedule gives the next time as cron does", "[snapshots]") {
  const auto [text, next] = GENERATE(table<std::string, std::string>({
      {"0 */12 * * *", "2026-03-02T12:00:00Z"},
      {"* * * * *", "2026-03-02T10:31:00Z"},
      {"15,45 9-17/4 * * *", "2026-03-02T13:15:00Z"},
      {"0 0 * * SUN", "2026-03-08T00:00:00Z"},
      {"0 0 20 * fri", "2026-03-06T00:00:00Z"},
      {"0 0 29 feb *", "2028-02-29T00:00:00Z"},
      {"@daily", "2026-03-03T00:00:00Z"},
  }));
  const Schedule schedule = must(Schedule::parse("CRON_TZ=UTC " + text));
  CHECK(format_time(schedule.next_after(parse_time("2026-03-02T10:30:00Z").value())) == next);
}

TEST_CASE("What is no schedule, or never runs, is refused", "[snapshots]") {
  const std::string text = GENERATE("", "daily", "0 0 * *", "0 0 0 * * *", "60 * * * *", "*/0 * * * *", "5-1 * * * *",
                                    "0 0 30 2 *", "@every", "@every -1h");
  CAPTURE(text);
  CHECK_FALSE(Schedule::parse(text).has_value());
}

TEST_CASE("A snapshot passes in pieces of any size, and fails if any byte is changed or cut off", "[snapshots]") {
  CHECK(rc::check([](const std::string& database) {
    std::string passed;
    const auto verify = [&](std::string_view bytes) {
      const auto in_pieces = [&](const ByteSink& sink) -> Result<> {
        for (std::size_t size = 0; !bytes.empty(); bytes.remove_prefix(size)) {
          size = std::min(bytes.size(), *rc::gen::inRange<std::size_t>(1, 70));
          TRY(sink(bytes.substr(0, size)));
        }
        return {};
      };
      return read_verified(in_pieces, [&](std::string_view piece) { return passed += piece, Result<>{}; }).has_value();
    };
    std::string snapshot = database + from_hex(sha256_hex(database)).value();
    RC_ASSERT(verify(snapshot) && passed == database);
    const std::size_t place = *rc::gen::inRange<std::size_t>(0, snapshot.size());
    RC_ASSERT(!verify(snapshot.substr(0, place)));
    snapshot[place] ^= 1;
    RC_ASSERT(!verify(snapshot));
  }));
}

TEST_CASE("Reading ahead keeps the order of the bytes, and a failure at any block is the result", "[snapshots]") {
  const std::string bytes = random_bytes(7 * mib / 2);
  const ByteSource source = read_ahead([&](const ByteSink& sink) -> Result<> {
    for (std::size_t start = 0; start < bytes.size(); start += 100 * kib) TRY(sink(bytes.substr(start, 100 * kib)));
    return {};
  });
  const std::size_t room = GENERATE(as<std::size_t>{}, 0, 2 * mib, 7 * mib / 2 - 1, 7 * mib / 2);
  std::string passed;
  const Result<> result = source([&](std::string_view block) -> Result<> {
    if (passed.size() + block.size() > room) return fail("the disk is full");
    passed += block;
    return {};
  });
  CHECK(result.has_value() == (room == bytes.size()));
  CHECK(result.has_value() == (passed.size() == bytes.size()));
  CHECK(bytes.starts_with(passed));
}

TEST_CASE("Retention counts one name's snapshots, and never takes the one just saved", "[snapshots]") {
  const Snapshots all{{"a-1"}, {"b-2"}, {"a-3"}, {"a-4"}};
  const auto pruned = [&](int retention, const std::string& spared = {}) {
    Strings names;
    for (const Snapshot& one : beyond_retention(all, "a", retention, spared)) names.push_back(one.name);
    return names;
  };
  CHECK(pruned(1) == Strings{"a-1", "a-3"});
  CHECK(pruned(2, "a-1") == Strings{"a-3"});
  CHECK(pruned(3).empty());
  CHECK(pruned(0).empty());
  CHECK(pruned(-1).empty());
}

TEST_CASE("The last good snapshot is a whole one, and is overdue after two runs", "[snapshots]") {
  const TestNode node;
  const NodeConfig config = node.configure("etcd-snapshot-schedule-cron: '@every 1h'");
  node.write(config.layout().snapshots() / "whole-1800000000", std::string(512 + 32, ' '));
  node.write(config.layout().snapshots() / "cut-1800003600", std::string(512, ' '));
  const auto after = [&](int hours) {
    return SnapshotStanding::of(node.root(), config, WallClock::from_time_t(1'800'000'000 + hours * 3600));
  };
  CHECK(after(2).summary == "whole-1800000000, 2 hours old");
  CHECK_FALSE(after(2).overdue);
  CHECK(after(3).overdue);
}

TEST_CASE("A request is signed as in AWS's published example", "[snapshots]") {
  HttpRequest request{.url = "https://examplebucket.s3.amazonaws.com/?max-keys=2&prefix=J"};
  sign_for_s3(request, {"AKIAIOSFODNN7EXAMPLE", "wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY"}, "us-east-1",
              parse_time("2013-05-24T00:00:00Z").value());
  CHECK_THAT(request.headers["authorization"],
             Contains("34b48302e7b5fa45bde8084f4b7868a86f0a534bc59db6670ed5711ef69dc6f7"));
}

}  // namespace podstage::test
