// Where the API server's connections lead, at both ends of a tunnel.
#include "link/targets.h"
#include "supervisor/egress.h"
#include "support/test_node.h"

namespace podstage::test {
namespace {

IpAddresses only(std::string_view address) { return {parse_address(address).value_or(IpAddress{})}; }

}  // namespace

TEST_CASE("A server uses a node's tunnel for its kubelet, and for its pods if that node takes them", "[join]") {
  const NodeConfig config = TestNode().configure();
  ClusterView cluster;
  cluster.nodes.assign({{"node-1", {.name = "node-1", .addresses = only("10.0.0.1"), .tunnels_pods = true}},
                        {"plain", {.name = "plain", .addresses = only("10.0.0.2"), .kubelet_port = 10251}},
                        {"open", {.name = "open", .addresses = only("10.0.0.3"), .tunnels_pods = true}}});
  cluster.pods.assign(
      {{"a", {"node-1", only("10.42.1.1")}}, {"b", {"plain", only("10.42.2.1")}}, {"c", {"open", only("10.42.3.1")}}});
  const auto way = [&](const std::string& host, std::uint16_t port) {
    const Egress egress = egress_to(config, cluster, {host, port});
    return egress.node.empty() ? egress.direct.text() : egress.node + ' ' + egress.tunnelled.text();
  };
  CHECK(way("10.0.0.1", 10250) == "127.0.0.1:10250");
  CHECK(way("10.0.0.2", 10251) == "plain 127.0.0.1:10251");
  CHECK(way("plain", 10010) == "plain 127.0.0.1:10010");
  CHECK(way("10.0.0.2", 10250) == "10.0.0.2:10250");
  CHECK(way("10.0.0.3", 443) == "open 10.0.0.3:443");
  CHECK(way("10.42.1.1", 443) == "10.42.1.1:443");
  CHECK(way("10.42.2.1", 443) == "10.42.2.1:443");
  CHECK(way("10.42.3.1", 443) == "open 10.42.3.1:443");
  CHECK(way("webhook.example.org", 443) == "webhook.example.org:443");
}

TEST_CASE("A node allows only the targets of its egress mode", "[join]") {
  Mirror<PodAddresses> pods;
  pods.assign({{"a", {.addresses = only("10.42.0.5")}}, {"b", {.host_ports = {9100}}}});
  const auto allowed = [&](const std::string& mode) {
    const NodeConfig config = TestNode().configure("egress-selector-mode: " + mode);
    Strings targets{"127.0.0.1:10250", "[::1]:10010",   "10.42.0.5:80",         "10.0.0.1:9100",
                    "10.42.9.9:80",    "10.0.0.1:22",   "127.0.0.1:2379",       "localhost:10250",
                    "10.0.0.2:10250",  "10.43.0.1:443", "[::ffff:127.0.0.1]:22"};
    std::erase_if(targets, [&](const std::string& target) { return !allowed_target(config, pods, "tcp/" + target); });
    return join(targets, " ");
  };
  CHECK(allowed("disabled") == "127.0.0.1:10250 [::1]:10010");
  CHECK(allowed("agent") == allowed("disabled"));
  CHECK(allowed("pod") == allowed("agent") + " 10.42.0.5:80 10.0.0.1:9100");
  CHECK(allowed("cluster") == allowed("pod") + " 10.42.9.9:80 10.0.0.1:22");
}

}  // namespace podstage::test
