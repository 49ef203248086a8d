#cloud-config
# A stock RKE2 server, for which podstage only unpacks the runtime and imports images. The machine image has
# RKE2 installed, and holds podstage's package and RKE2's image tarball in /opt/podstage.
write_files:
  - path: /etc/rancher/rke2/config.yaml
    permissions: "0600"
    content: |
      kubelet-arg:
        - max-pods=150
  - path: /etc/rancher/rke2/config.yaml.d/50-node.yaml
    content: |
      node-name: server-1
      # The + adds to the list in config.yaml. Without it, this list would replace that one.
      kubelet-arg+:
        - system-reserved=cpu=100m,memory=256Mi

runcmd:
  - apt-get install -y /opt/podstage/podstage_*.deb
  - mkdir -p /var/lib/rancher/rke2/agent/images
  - mv /opt/podstage/rke2-images.* /var/lib/rancher/rke2/agent/images/
  # One command, so that systemd keeps the units' order: the preload ends before RKE2 starts.
  - systemctl enable --now --no-block podstage-preload podstage-preload-watch rke2-server
