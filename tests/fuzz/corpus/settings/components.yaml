kubelet-arg:
  - max-pods=150
  - eviction-hard=nodefs.available<10%,imagefs.available<1.5Gi
kubelet-arg+: v=2
kube-apiserver-arg: ["--enable-admission-plugins+=AlwaysPullImages"]
kube-apiserver-extra-mount: ["/a:/b:ro", "/c:/d:rw:DirectoryOrCreate"]
etcd-extra-env: [A=b]
control-plane-resource-requests: etcd-cpu=0.5,kube-scheduler-memory=1e3
control-plane-probe-configuration: [etcd-startup-period-seconds=5]
