# A Plan for Rancher's system-upgrade-controller that upgrades the nodes that podstage owns, one at a time.
# Label those nodes podstage=true. On air-gapped nodes, put the new tarball in agent/images first.
# In a cluster with workers, give them a Plan of their own and apply it once the servers are done.
apiVersion: upgrade.cattle.io/v1
kind: Plan
metadata:
  name: podstage-servers
  namespace: system-upgrade
spec:
  version: v1.34.10+rke2r1
  concurrency: 1
  serviceAccountName: system-upgrade
  nodeSelector:
    matchLabels:
      podstage: "true"
      node-role.kubernetes.io/control-plane: "true"
  tolerations:
    - operator: Exists
  upgrade:
    # Any image with chroot. Name a tag, or the controller uses the version as one.
    image: docker.io/library/busybox:1.37
    command: [chroot, /host, sh, -euc]
    # The controller passes the version with its + turned into a -.
    args:
      - |
        release=$(echo "$SYSTEM_UPGRADE_PLAN_LATEST_VERSION" | sed 's/-rke2r/+rke2r/')
        mkdir -p /etc/rancher/rke2/config.yaml.d
        echo "podstage-release: $release" >/etc/rancher/rke2/config.yaml.d/99-release.yaml
        podstage reload
