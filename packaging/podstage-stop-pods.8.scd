podstage-stop-pods(8)

# NAME

podstage-stop-pods - stop every pod on a node that podstage runs

# SYNOPSIS

*podstage-stop-pods*

# DESCRIPTION

Stopping or removing podstage stops no pod. This command does. It stops
podstage and the kubelet, sends SIGTERM to every container and SIGKILL ten
seconds later, stops containerd, and unmounts what the pods had mounted.

It deletes nothing, and leaves network interfaces and firewall rules in place.
Starting *podstage-server* or *podstage-agent* brings the pods back.

It refuses while an RKE2 unit is active. Containers of a runtime that
*container-runtime-endpoint* names keep running.

# SEE ALSO

*podstage*(1)
