#cloud-config
# A further server. The machine image holds podstage's package and RKE2's image tarball in /opt/podstage;
# otherwise download them there at the top of runcmd. The token is the one line of
# /var/lib/rancher/rke2/server/token on another server, which may be podstage's or RKE2's.
write_files:
  - path: /etc/rancher/rke2/config.yaml
    permissions: "0600"
    content: |
      server: https://server-1.example.org:9345
      token: PASTE_THE_TOKEN_HERE
      kubelet-arg:
        - max-pods=150
  - path: /etc/rancher/rke2/config.yaml.d/50-node.yaml
    content: |
      node-name: server-2
      # The + adds to the list in config.yaml. Without it, this list would replace that one.
      kubelet-arg+:
        - system-reserved=cpu=100m,memory=256Mi
  # The release of the tarball, in the file that upgrade-plan.yaml rewrites.
  - path: /etc/rancher/rke2/config.yaml.d/99-release.yaml
    content: |
      podstage-release: v1.34.10+rke2r1

runcmd:
  - apt-get install -y /opt/podstage/podstage_*.deb
  - mkdir -p /var/lib/rancher/rke2/agent/images
  - mv /opt/podstage/rke2-images.* /var/lib/rancher/rke2/agent/images/
  # The start lasts until the node is healthy, so cloud-init must not wait for it.
  - systemctl enable --now --no-block podstage-server
