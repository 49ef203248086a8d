# Turns the audit log on. If the policy file is missing, podstage writes one that logs nothing.
audit-policy-file: /etc/rancher/rke2/audit-policy.yaml

# The + adds to the list of the earlier files. Without it, this list would replace theirs.
kube-apiserver-arg+:
  - audit-log-format=json
  - audit-log-compress=true
