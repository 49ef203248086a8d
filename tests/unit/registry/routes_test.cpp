#include "images/registry/routes.h"

#include "images/registry/keychain.h"
#include "images/registry/session.h"
#include "support/checks.h"

namespace podstage::test {
namespace {

Strings routes_of(std::string_view image, std::string_view yaml) {
  Strings routes;
  for (const RegistryRoute& route : routes_to(must(parse_reference(image)), parse_registries(yaml, "").registries)) {
    routes.push_back(fmt::format("{}/{} ns={} user={}", route.endpoint.url(), route.repository, route.mirrored,
                                 route.config.auth.value_or(RegistryAuth{}).username));
  }
  return routes;
}

}  // namespace

TEST_CASE("Mirrors come in order and rewritten; the registry itself comes last and is not", "[routes]") {
  CHECK(routes_of("rancher/x:v1", R"(
mirrors:
  "*": {endpoint: unused.test}
  docker.io: {endpoint: [b.test, a.test], rewrite: {"^rancher/": hub/}}
configs:
  "*": {auth: {username: anyone}}
  a.test: {auth: {username: a}}
  docker.io: {auth: {username: hub}}
)") == Strings{"https://b.test/v2/hub/x ns=docker.io user=anyone", "https://a.test/v2/hub/x ns=docker.io user=a",
               "https://registry-1.docker.io/v2/rancher/x ns= user=hub"});
}

TEST_CASE("The most exact mirror key wins, even if it is empty", "[routes]") {
  const std::string direct = "https://r.test/v2/x ns= user=";
  CHECK(routes_of("r.test/x", "mirrors: {'*': {endpoint: m.test}}") ==
        Strings{"https://m.test/v2/x ns=r.test user=", direct});
  CHECK(routes_of("r.test/x", "mirrors: {'*': {endpoint: m.test}, 'r.test:443': {endpoint: n.test}}") ==
        Strings{"https://n.test/v2/x ns=r.test user=", direct});
  CHECK(routes_of("r.test/x", "mirrors: {'*': {endpoint: m.test}, r.test: }") == Strings{direct});
}

TEST_CASE("Rewrites use Go's replacements", "[routes]") {
  const auto [pattern, replacement, result] = GENERATE(table<std::string, std::string, std::string>({
      {"^rancher/(.*)", "hub/$1", "hub/etcd"},
      {"(.*)", "hub/$1", "hub/rancher/etcd"},
      {"^(r)ancher", "${1}ke", "rke/etcd"},
      {"^(r)ancher", "x$1ke", "x/etcd"},
      {"^(?P<owner>\\w+)/", "$owner-", "rancher-etcd"},
      {"^rancher", "a$$\\1$7", "a$\\1/etcd"},
      {"^other", "x", "rancher/etcd"},
  }));
  CHECK(rewrite_repository("rancher/etcd", {{pattern, replacement}}) == result);
}

TEST_CASE("The first rewrite that changes the name is the only one", "[routes]") {
  CHECK(rewrite_repository("a", {{"a", "a"}, {"a", "b"}, {"b", "c"}, {"a", "d"}}) == "b");
}

TEST_CASE("The proxy is chosen as Go chooses it", "[routes]") {
  const auto [url, no_proxy, proxy] = GENERATE(table<std::string, std::string, std::string>({
      {"https://r.test", "", "secure"},
      {"http://r.test", "", "plain"},
      {"https://localhost:5000", "", ""},
      {"https://127.0.0.1", "", ""},
      {"https://r.test", "*", ""},
      {"https://r.test", "a.test, R.TEST", ""},
      {"https://a.r.test", "r.test", ""},
      {"https://ar.test", "r.test", "secure"},
      {"https://r.test", ".r.test", "secure"},
      {"https://a.r.test", "*.r.test", ""},
      {"https://r.test", "r.test:443", ""},
      {"https://r.test:5000", "r.test:443", "secure"},
      {"https://10.1.2.3:5000", "10.0.0.0/8", ""},
      {"https://11.1.2.3", "10.0.0.0/8,", "secure"},
      {"https://[fd00::1]", "fd00::/8", ""},
  }));
  const Environment environment{
      {"https_proxy", "loses"}, {"HTTPS_PROXY", "secure"}, {"http_proxy", "plain"}, {"NO_PROXY", no_proxy}};
  CHECK(proxy_for(parse_url(url).value(), environment) == proxy);
}

TEST_CASE("A challenge may hold commas, escapes and other schemes", "[routes]") {
  using Challenge = std::map<std::string, std::string>;
  CHECK(parse_challenge(
            R"(Basic realm="x", BEARER Realm="https://a/t",scope="repository:x:pull,push", service=s\1,e="\"")") ==
        Challenge{{"", "bearer"},
                  {"realm", "https://a/t"},
                  {"scope", "repository:x:pull,push"},
                  {"service", "s\\1"},
                  {"e", "\""}});
  CHECK(parse_challenge(R"(Basic realm="bearer")") == Challenge{{"", "basic"}});
}

TEST_CASE("A credential provider's pattern matches label by label", "[routes]") {
  CHECK(image_matches("*.dkr.ecr.*.example.com", "123.dkr.ecr.eu-1.example.com/rancher/x"));
  CHECK(image_matches("r.test:5000/rancher", "r.test:5000/rancher/x"));
  CHECK_FALSE(image_matches("*.test", "a.r.test/x"));
  CHECK_FALSE(image_matches("r.*", "r.test:5000/x"));
  CHECK_FALSE(image_matches("r.test/other", "r.test/rancher/x"));
}

}  // namespace podstage::test
