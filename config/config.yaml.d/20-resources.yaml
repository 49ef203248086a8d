# More room for the control plane of a busy cluster.
control-plane-resource-requests:
  - kube-apiserver-cpu=500m
  - kube-apiserver-memory=2Gi

# Give etcd ten minutes to start, and 8 GiB for its database.
control-plane-probe-configuration:
  - etcd-startup-failure-threshold=60
etcd-arg:
  - quota-backend-bytes=8589934592

kube-apiserver-extra-env:
  - GOGC=150
