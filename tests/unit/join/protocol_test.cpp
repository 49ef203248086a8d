// What podstage and RKE2 must spell alike.
#include <rapidcheck.h>

#include "base/crypto.h"
#include "base/json.h"
#include "join/cluster_config.h"
#include "node/pki/token.h"
#include "supervisor/bootstrap_token.h"
#include "supervisor/node_passwords.h"
#include "support/test_node.h"
#include "transport/tunnel_message.h"

namespace podstage::test {

TEST_CASE("A token is read in each of its forms", "[join]") {
  using enum JoinToken::Kind;
  const std::string hash(64, 'a');
  const auto parts = [](const std::string& text) {
    const JoinToken token = must(parse_join_token(text));
    return std::tuple{token.kind, token.secret, token.ca_hash};
  };
  CHECK(parts("K10" + hash + "::server:a:b") == std::tuple{password, "a:b", hash});
  CHECK(parts("K10" + hash + "::abcdef.0123456789abcdef") == std::tuple{bootstrap, "abcdef.0123456789abcdef", hash});
  CHECK(parts("abcdef.0123456789abcdef") == std::tuple{bootstrap, "abcdef.0123456789abcdef", ""});
  CHECK(parts("K10node:word") == std::tuple{password, "word", ""});
  CHECK(parts("a:b::c") == std::tuple{password, "a:b::c", ""});
  for (const std::string& cut_short :
       Strings{"K10" + hash, "K10" + hash + "::node:", "K10abc::node:word", "one\ntwo"}) {
    CHECK_THAT(error_of(parse_join_token(cut_short)), Contains("not a whole token"));
  }
}

TEST_CASE("Any password survives the passwd file", "[join]") {
  const Passwords passwords = Passwords::parse(Passwords{"a,\"b\"", "c,node,node,"}.text());
  CHECK(passwords.node == "a,\"b\"");
  CHECK(passwords.server == "c,node,node,");
}

TEST_CASE("A node password matches only its own hash", "[join]") {
  // From Python's hashlib.scrypt.
  const std::string hash =
      "$1:0123456789abcdef:15:8:1:"
      "LgEB4b6V0XZUwFeURHXBarU8LqnVYa6/SXP9uSe6fGFEn6Kg90E360Dnk1cXDERELyrfS+2o4M0BH+BQPZ0mng";
  CHECK(matches_node_password(hash, "word"));
  CHECK_FALSE(matches_node_password(hash, "other"));
  CHECK(matches_node_password(hash_node_password("word"), "word"));
  CHECK_FALSE(matches_node_password("$1:00:30:8:1:AAAA", "word"));  // It would need a terabyte.
  CHECK_FALSE(matches_node_password("", ""));
}

TEST_CASE("A bootstrap token counts only while its Secret is whole and has not expired", "[join]") {
  const auto accepts = [](const KeyValues& changes, const std::string& name = "bootstrap-token-abcdef") {
    Json secret{{"metadata", {{"name", name}}}};
    KeyValues fields{{"token-id", "abcdef"}, {"token-secret", "word"}, {"usage-bootstrap-authentication", "true"}};
    fields.insert(fields.end(), changes.begin(), changes.end());
    for (const auto& [key, value] : fields) secret["data"][key] = to_base64(value);
    return BootstrapToken::read(secret).accepts("word", parse_time("2026-01-01T12:00:00Z").value_or(WallClock::now()));
  };
  CHECK(accepts({}));
  CHECK(accepts({{"expiration", "2026-01-01T12:00:01Z"}}));
  CHECK_FALSE(accepts({{"expiration", "2026-01-01T13:00:00+02:00"}}));
  CHECK_FALSE(accepts({{"expiration", "soon"}}));
  CHECK_FALSE(accepts({{"token-secret", "other"}}));
  CHECK_FALSE(accepts({{"usage-bootstrap-authentication", "false"}}));
  CHECK_FALSE(accepts({}, "bootstrap-token-other"));
}

TEST_CASE("The cluster's settings have Go's spelling, and read back", "[join]") {
  const std::string text = encode_cluster_config(TestNode().configure(
      "node-ip: 10.0.0.1,fd00::1\ncluster-cidr: 10.8.0.0/14,fd00:42::/56\nservice-cidr: 10.43.0.0/16,fd00:43::/112\n"
      "egress-selector-mode: pod\ndisable-kube-proxy: true"));
  Json json = Json::parse(text);
  CHECK(json["ClusterIPRange"] == Json{{"IP", "10.8.0.0"}, {"Mask", "//wAAA=="}});
  CHECK(json["ServiceNodePortRange"] == Json{{"Base", 30000}, {"Size", 2768}});
  CHECK(must(decode_cluster_config(text)) == KeyValues{{"cluster-cidr", "10.8.0.0/14,fd00:42::/56"},
                                                       {"service-cidr", "10.43.0.0/16,fd00:43::/112"},
                                                       {"cluster-dns", "10.43.0.10,fd00:43::a"},
                                                       {"cluster-domain", "cluster.local"},
                                                       {"egress-selector-mode", "pod"},
                                                       {"disable-kube-proxy", "true"},
                                                       {"disable-cloud-controller", "false"}});
  json["ClusterDNSs"] = {"nonsense"};
  CHECK_THAT(error_of(decode_cluster_config(json.dump())), Contains("cluster-dns"));
  CHECK_THAT(error_of(decode_cluster_config("[]")), Contains("cluster-cidr"));
}

TEST_CASE("A tunnel's message has RKE2's bytes, and any message reads back", "[join]") {
  CHECK(encode_tunnel_message(1, {2, TunnelMessage::Type::connect, "tcp/a:1"}) == "\x02\x04\x04\xb0\xea\x01tcp/a:1");
  CHECK_THAT(error_of(decode_tunnel_message("\x02\x04\x04\xb0")), Contains("damaged"));
  CHECK(rc::check([](std::int64_t serial, std::int64_t channel, std::uint8_t type, const std::string& payload) {
    const TunnelMessage message{channel, static_cast<TunnelMessage::Type>(type % 9), payload};
    const std::string bytes = encode_tunnel_message(serial, message);
    RC_ASSERT(decode_tunnel_message(bytes) == message);
  }));
}

}  // namespace podstage::test
