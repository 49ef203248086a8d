mirrors:
  docker.io:
    endpoint: [a.test:5000, "http://[fd00::1]/v2/hub/", docker.io]
    rewrite:
      "^rancher/(?P<name>.*)$": "hub/${name}$1$$"
  "*":
    endpoint: https://b.test
