#cloud-config
# A worker. The machine image holds podstage's package and RKE2's image tarball in /opt/podstage;
# otherwise download them there at the top of runcmd. First run this on the server:
#
#   podstage credentials issue worker-1 --node-ip WORKER_ADDRESS --out worker-1.credentials
#   base64 -w0 worker-1.credentials
write_files:
  - path: /run/worker-1.credentials
    permissions: "0600"
    encoding: base64
    content: PASTE_THE_BASE64_TEXT_HERE
  - path: /etc/rancher/rke2/config.yaml
    permissions: "0600"
    content: |
      server: https://server-1.example.org:9345
      kubelet-arg:
        - max-pods=150
  - path: /etc/rancher/rke2/config.yaml.d/50-node.yaml
    content: |
      node-name: worker-1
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
  - podstage credentials install /run/worker-1.credentials
  - rm /run/worker-1.credentials
  # The start lasts until the node is healthy, so cloud-init must not wait for it.
  - systemctl enable --now --no-block podstage-agent
