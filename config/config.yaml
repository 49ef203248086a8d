# yaml-language-server: $schema=/usr/share/podstage/config.schema.json
#
# An example /etc/rancher/rke2/config.yaml for a first server. Every key is optional, and means what it means to RKE2.
# The files in config.yaml.d/ are read after this one, in the byte order of their names.
# `podstage config check` finds mistakes, and `podstage plan` shows what an edit would change.

# The RKE2 release to run. It decides the runtime and the default images; an upgrade is an edit of this line.
# podstage-release: v1.34.10+rke2r1

# The defaults are the host's name and the address of its default route.
# node-name: server-1
# node-ip: 192.0.2.10

# Further names by which clients reach the API server.
tls-san:
  - api.example.com

# Address ranges cannot change once the cluster has started. For dual stack, add an IPv6 range after a comma.
cluster-cidr: 10.42.0.0/16
service-cidr: 10.43.0.0/16

# Arguments are name=value, and replace the default of that name.
kube-apiserver-arg:
  - event-ttl=2h
kubelet-arg:
  - max-pods=200

node-label:
  - topology.kubernetes.io/zone=rack-1

# Quote modes: RKE2 reads an unquoted 0640 as another number.
write-kubeconfig-mode: "0640"

# Take every default image from a mirror.
# system-default-registry: registry.example.com:5000

# Harden the node. It needs the user and group etcd, and the kernel settings in 60-podstage-cis.conf.
# profile: cis
