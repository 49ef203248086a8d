# A minimal pod network: one Linux bridge on each node, for that node's pod range (IPv4).
# Copy this file to /var/lib/rancher/rke2/server/manifests/ on a server.
#
# Each node needs iptables, and the reference CNI plugins (bridge, host-local, loopback, portmap) in /opt/cni/bin.
# With more than one node, your network must route each node's pod range to that node.
apiVersion: v1
kind: ServiceAccount
metadata: {name: bridge-cni, namespace: kube-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: bridge-cni}
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: bridge-cni}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: bridge-cni}
subjects:
  - {kind: ServiceAccount, name: bridge-cni, namespace: kube-system}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: bridge-cni, namespace: kube-system}
spec:
  selector:
    matchLabels: {app: bridge-cni}
  template:
    metadata:
      labels: {app: bridge-cni}
    spec:
      serviceAccountName: bridge-cni
      hostNetwork: true
      priorityClassName: system-node-critical
      terminationGracePeriodSeconds: 0
      tolerations:
        - operator: Exists
      containers:
        - name: configure
          image: docker.io/library/busybox:1.37
          env:
            - name: NODE
              valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
          command:
            - sh
            - -ec
            - |
              # The API's Service answers once kube-proxy runs.
              until range=$(timeout 3 /rke2/kubectl get node "$NODE" -o 'jsonpath={.spec.podCIDR}') && [ "$range" ]; do
                sleep 0.3
              done
              cat >/cni/.bridge <<END
              {"cniVersion": "1.0.0", "name": "pods", "plugins": [
                {"type": "bridge", "bridge": "cni0", "isDefaultGateway": true, "ipMasq": true, "hairpinMode": true,
                 "ipam": {"type": "host-local", "ranges": [[{"subnet": "$range"}]]}},
                {"type": "portmap", "capabilities": {"portMappings": true}}]}
              END
              mv /cni/.bridge /cni/10-bridge.conflist
              exec sleep inf
          volumeMounts:
            - {name: cni, mountPath: /cni}
            - {name: rke2, mountPath: /rke2, readOnly: true}
      volumes:
        - name: cni
          hostPath: {path: /etc/cni/net.d, type: DirectoryOrCreate}
        - name: rke2
          hostPath: {path: /var/lib/rancher/rke2/bin, type: Directory}
