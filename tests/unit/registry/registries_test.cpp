#include "images/registry/registries.h"

#include "base/text.h"
#include "images/registry/endpoint.h"
#include "support/checks.h"
#include "support/scratch.h"

namespace podstage::test {
namespace {

std::string all_of(const std::vector<Error>& errors) {
  std::string text;
  for (const Error& error : errors) text += describe(error) + "\n";
  return text;
}

const std::string full_registries = R"(mirrors:
  docker.io:
    endpoint:
      - https://mirror.test:5000
    rewrite:
      "^rancher/(.*)$": "hub/rancher/$1"
configs:
  mirror.test:5000:
    auth:
      username: robot
      password: 0123
    tls:
      ca_file: /etc/ca.pem
      insecure_skip_verify: yes
)";

}  // namespace

TEST_CASE("registries.yaml is read with its values as typed", "[registries]") {
  const auto checked = parse_registries(full_registries, "r.yaml");
  CHECK(all_of(checked.errors) + all_of(checked.warnings) == "");
  const RegistryMirror mirror{{{"https", "mirror.test:5000", "/v2"}}, {{"^rancher/(.*)$", "hub/rancher/$1"}}};
  const RegistryConfig config{RegistryAuth{"robot", "0123"},
                              RegistryTls{.ca_file = "/etc/ca.pem", .insecure_skip_verify = true}};
  CHECK(checked.registries == Registries{{{"docker.io", mirror}}, {{"mirror.test:5000", config}}});
}

TEST_CASE("registries.yaml means the same however it was saved", "[registries]") {
  const Strings lines = split_lines(full_registries);
  const std::string text = GENERATE_COPY(
      "\xEF\xBB\xBF" + full_registries, join(lines, "\r\n"), join(lines, "  \n\n"), "    " + join(lines, "\n    "),
      "---\n" + full_registries + "...\n",
      std::string(
          R"({"mirrors": {"docker.io": {"endpoint": "mirror.test:5000/", "rewrite": {"^rancher/(.*)$": "hub/rancher/$1"}}},
                      "configs": {"mirror.test:5000": {"auth": {"username": "robot", "password": "0123"},
                                  "tls": {"ca_file": "/etc/ca.pem", "insecure_skip_verify": "true"}}}, "auths": null})"));
  const auto checked = parse_registries(text, "r.yaml");
  CHECK(all_of(checked.errors) + all_of(checked.warnings) == "");
  CHECK(checked.registries == parse_registries(full_registries, "r.yaml").registries);
}

TEST_CASE("A missing or empty registries.yaml is fine", "[registries]") {
  const ScratchDir node;
  CHECK(must(read_registries(node.root(), "/r.yaml")) == Registries{});
  node.write("r.yaml", "# Nothing yet.\nmirrors:\n");
  CHECK(must(read_registries(node.root(), "/r.yaml")) == Registries{});
}

TEST_CASE("An endpoint is completed as RKE2 completes it", "[registries]") {
  const auto [typed, url] = GENERATE(table<std::string, std::string>({
      {"docker.io", "https://registry-1.docker.io/v2"},
      {"Harbor.test/", "https://harbor.test/v2"},
      {"harbor.test:443", "https://harbor.test:443/v2"},
      {"http://harbor.test/v2/", "http://harbor.test/v2"},
      {"https://harbor.test/v2/proxy", "https://harbor.test/v2/proxy"},
      {"localhost:5000", "http://localhost:5000/v2"},
      {"127.0.0.2:5000", "http://127.0.0.2:5000/v2"},
      {"[::1]:5000", "http://[::1]:5000/v2"},
      {"localhost", "https://localhost/v2"},
      {"localhost:443", "https://localhost:443/v2"},
  }));
  CHECK(must(parse_endpoint(typed)).url() == url);
}

TEST_CASE("What RKE2 accepts in registries.yaml but does not honour gets a warning with its line", "[registries]") {
  const auto [text, start, hint] = GENERATE(table<std::string, std::string, std::string>({
      {"mirrors:\n  a.test:\n    endpoints: [b.test]", "r.yaml:3: an unknown key", "did you mean endpoint?"},
      {"mirrors:\n  a.test:\n  endpoint:\nconfig:", "r.yaml:4: an unknown key", "did you mean configs?"},
      {"configs:\n  a.test:\n    username: me", "r.yaml:3: an unknown key", "indentation"},
      {"configs:\n  https://a.test/:\n    tls: {}", "r.yaml:2: RKE2 would match no", "write \"a.test\""},
      {"mirrors:\n  ../../etc: {endpoint: [b.test]}", "r.yaml:2: this key is not", "no path"},
      {"mirrors:\n  '*.test': {endpoint: [b.test]}", "r.yaml:2: this key is not", "alone"},
      {"mirrors:\n  a.test:\n  a.test:", "r.yaml:3: a.test is set on line 2", "join"},
      {"mirrors:\n  a.test:\n    endpoint:\n    - ftp://b.test", "r.yaml:4: this endpoint is left out", "https://"},
      {"mirrors:\n  a.test:\n    endpoint:\n    - b.test\n    - https://b.test/", "r.yaml:5: the endpoint", "twice"},
      {"mirrors:\n  a.test:\n    endpoint: b.test\n    rewrite:\n      '(': x", "r.yaml:5: this rewrite", "RE2"},
      {"mirrors:\n  a.test:\n    endpoint: a.test\n    rewrite: {a: b}", "r.yaml:2: the rewrites", ":443"},
      {"configs:\n  a.test:\n    auth:\n      username: me\n      password: #x", "r.yaml:3: auth has only", "quotes"},
      {"configs:\n  a.test:\n    auth:\n      auth: me:x", "r.yaml:4: auth is not", "username"},
      {"configs:\n  a.test:\n    tls:\n      cert_file: /c", "r.yaml:3: tls has only", "ca_file"},
      {"configs:\n  a.test:\n    tls:\n      ca_file: ca.pem", "r.yaml:4: ca_file is not", "absolute"},
      {"configs:\n  '*':\n    auth: {username: a, password: b}", "r.yaml:2: containerd does not", "repeat"},
      {"configs:\n  '*':\n    tls: {}\nmirrors:\n  a.test: {endpoint: b.test}", "r.yaml:2: containerd", "under b.test"},
      {"auths:\n  a.test: {}", "r.yaml:1: auths has no effect", "configs"},
      {"mirrors:\n---\nconfigs:", "r.yaml:3: RKE2 would ignore", "join"},
  }));
  const auto checked = parse_registries(text, "r.yaml");
  CHECK(all_of(checked.errors) == "");
  CHECK_THAT(all_of(checked.warnings), Contains(start) && Contains(hint));
}

TEST_CASE("All errors in registries.yaml are reported, each with its line", "[registries]") {
  const auto checked = parse_registries(R"(mirrors:
  - docker.io
configs:
  a.test:
    auth:
      password: [x]
    tls:
      insecure_skip_verify: perhaps
)",
                                        "r.yaml");
  CHECK_THAT(all_of(checked.errors), Contains("r.yaml:2: mirrors must hold") &&
                                         Contains("r.yaml:6: password must be text") &&
                                         Contains("r.yaml:8: insecure_skip_verify must be true or false"));
}

TEST_CASE("No message about registries.yaml shows a password", "[registries]") {
  const std::string text =
      GENERATE(as<std::string>{}, "mirrors: {a.test: {endpoint: 'https://me:hunter2@b.test'}}",
               "configs: {a.test: {auth: {username: me, password:hunter2}}}",
               "configs: {a.test: {auth: {auth: 'me:hunter2'}}}", "configs: {a.test: {auth: hunter2}}",
               "configs: {'me:hunter2@a.test': {}}", "configs: {a.test: {auth: {password: *hunter2}}}");
  const auto checked = parse_registries(text, "r.yaml");
  CHECK_THAT(all_of(checked.errors) + all_of(checked.warnings), Contains("r.yaml:1: ") && !Contains("hunter2"));
}

}  // namespace podstage::test
