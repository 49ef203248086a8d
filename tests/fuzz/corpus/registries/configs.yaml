configs:
  a.test:5000: &entry
    auth: {username: me, password: "p\"w", auth: bWU6cHc=, identity_token: t}
    tls: {ca_file: /ca.pem, cert_file: /c.pem, key_file: /k.pem, insecure_skip_verify: yes}
  "*": *entry
auths: {}
