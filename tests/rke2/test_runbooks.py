"""The two runbooks that need RKE2, as they stand in the manual."""

from support.pages import follow


def test_a_server_moves_from_rke2_and_back(new_node):
    node = new_node("moving")
    node.start_rke2()
    node.run_pod("kept")
    before = node.containers()["kept"]
    follow(node, "Move from RKE2")
    assert node.report("status")["generation"] == 1
    follow(node, "Move back to RKE2")
    node.wait_ready()
    assert node.succeeds("systemctl", "is-active", node.rke2_unit) and node.containers()["kept"] == before
