#include <rapidcheck.h>

#include "base/json.h"
#include "base/yaml/yaml.h"
#include "config/settings/quantities.h"
#include "support/checks.h"

namespace podstage::test {

TEST_CASE("Quantities take Kubernetes' canonical form", "[settings]") {
  const auto [typed, canonical] = GENERATE(table<std::string, std::string>({{"1024Mi", "1Gi"},
                                                                            {"1.5Gi", "1536Mi"},
                                                                            {"0.5", "500m"},
                                                                            {"2000m", "2"},
                                                                            {"1000", "1k"},
                                                                            {"512M", "512M"},
                                                                            {"12e6", "12e6"},
                                                                            {"0Mi", "0"},
                                                                            {"1GB", ""},
                                                                            {"Mi", ""},
                                                                            {"-1", ""}}));
  CHECK(parse_quantity(typed).value_or(Quantity{}).text == canonical);
}

TEST_CASE("A duration reads back from Go's spelling of it", "[settings]") {
  CHECK(format_go_duration(parse_go_duration("1.5h").value()) == "1h30m0s");
  CHECK_FALSE(parse_go_duration("30"));
  CHECK(rc::check([](int count, std::uint16_t factor) {
    const std::chrono::nanoseconds duration{std::int64_t{count} * factor};
    RC_ASSERT(parse_go_duration(format_go_duration(duration)) == duration);
  }));
}

TEST_CASE("References are spelt as containerd and as RKE2 spell them", "[release]") {
  const Reference bare = must(parse_reference("redis"));
  CHECK(bare.canonical() == "docker.io/library/redis:latest");
  CHECK(bare.qualified() == "index.docker.io/library/redis:latest");
  CHECK(must(parse_reference("localhost:5000/a/b:1")).registry == "localhost:5000");
  const std::string digest = "sha256:" + std::string(64, 'a');
  CHECK(must(parse_reference("example.com/a:1@" + digest)).canonical() == "example.com/a@" + digest);
  CHECK_THAT(error_of(parse_reference("a@sha256:short")), Contains("64 hex digits"));
}

TEST_CASE("Any ASCII text survives YAML as a key and as a value", "[yaml]") {
  CHECK(rc::check([] {
    const auto text = *rc::gen::container<std::string>(rc::gen::inRange<char>(0, 127));
    const Json written{{text, Json::array({text})}};
    RC_ASSERT(yaml_to_json(parse_yaml(to_yaml(written), "test").value().at(0)) == written);
  }));
}

}  // namespace podstage::test
