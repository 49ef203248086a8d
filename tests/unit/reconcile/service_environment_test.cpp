#include "reconcile/inputs/service_environment.h"

#include "support/checks.h"

namespace podstage::test {

TEST_CASE("An environment file reads as systemd reads it", "[environment]") {
  const auto [text, value] = GENERATE(table<std::string, std::string>({
      {"A=plain", "plain"},
      {"  A = padded  \n", "padded"},
      {"\xEF\xBB\xBF# a comment\r\nA=crlf\r\n", "crlf"},
      {"A=\"kept \"", "kept "},
      {"A='$no \\escape'", "$no \\escape"},
      {"A=\"a \\\"quote\\\"\"", "a \"quote\""},
      {"A=con\\\ntinued", "continued"},
      {"A=it's", "it's"},
      {"A=first\nA=last", "last"},
      {"export B=ignored\n;B=ignored\nA=", ""},
  }));
  CHECK(parse_environment_file(text) == Environment{{"A", value}});
}

TEST_CASE("A service records only the variables that its files do not explain", "[environment]") {
  const Environment process{{"PATH", "/bin"}, {"https_proxy", "a"}, {"HTTP_PROXY", "b"}, {"RKE2_NODE_NAME", "c"}};
  CHECK(own_variables(process, {{"HTTP_PROXY", "b"}}) == Environment{{"https_proxy", "a"}, {"RKE2_NODE_NAME", "c"}});
}

}  // namespace podstage::test
