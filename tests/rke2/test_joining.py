"""Workers join by token, with RKE2 itself on one side."""

import pytest

from support.joining import live_through_it_all


@pytest.mark.parametrize("servers, workers", [("rke2", "podstage"), ("podstage", "rke2")])
def test_workers_join_renew_reuse_a_name_and_reboot(new_node, servers, workers):
    def new_worker(name):
        worker = new_node(name, server)
        worker.program = workers
        return worker

    server = new_node("server")
    server.program = servers
    server.start()
    live_through_it_all(server, new_worker)
