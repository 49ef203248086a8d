podstage-release: v1.34.10+rke2r1
server: https://[fd00::1]:9345
node-name: one
node-ip: 10.0.0.1,fd00::2
cluster-cidr: 10.42.0.0/16,fd00:42::/56
service-cidr: [10.43.0.0/16, "fd00:43::/112"]
service-node-port-range: 30000-32767
write-kubeconfig-mode: 0644
profile: cis
tls-san: [lb.test]
node-label: [zone=a]
node-taint: ["dedicated=db:NoSchedule"]
system-default-registry: r.test:5000/prefix
etcd-image: r.test/etcd:v3
