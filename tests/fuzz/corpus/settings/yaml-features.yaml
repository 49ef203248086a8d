%YAML 1.1
---
shared: &shared {debug: yes, token: !!str 1.10}
<<: *shared
disable: >-
  rke2-coredns,
  rke2-metrics-server
cni: ~
"node-name": "caf\u00e9"
--- # A second document.
? disable-kube-proxy
: 'true'
