"""Rendered manifests, as a YAML parser other than podstage's reads them."""

import yaml

SERVER_PODS = {
    "etcd",
    "kube-apiserver",
    "kube-controller-manager",
    "kube-scheduler",
    "cloud-controller-manager",
    "kube-proxy",
}


class Pod:
    def __init__(self, path):
        self.path = path
        self.manifest = yaml.load(path.read_bytes(), yaml.CSafeLoader)
        self.spec = self.manifest["spec"]
        (self.container,) = self.spec["containers"]
        self.args = self.container["args"]
        self.env = [(variable["name"], variable.get("value", "")) for variable in self.container["env"]]

    def values(self, flag):
        """Of each --flag=value, in order."""
        return [argument.partition("=")[2] for argument in self.args if argument.startswith(f"--{flag}=")]

    def mounts(self, kind):
        """(name, source, destination, type, read-only) of each mount whose name starts with `kind`."""
        pairs = zip(self.spec["volumes"], self.container["volumeMounts"], strict=True)
        return [
            (mount["name"], host["path"], mount["mountPath"], host["type"], mount.get("readOnly", False))
            for volume, mount in pairs
            if mount["name"] == volume["name"] and mount["name"].startswith(kind) and (host := volume["hostPath"])
        ]

    def sources(self, kind):
        return [source for _, source, *_ in self.mounts(kind)]


def render(node, *arguments, **options):
    """The pods by name. Each call uses the same folder beside the node's root."""
    out = node.root.with_name("rendered")
    node.podstage("render", "--out", out, *arguments, **options)
    return {path.stem: Pod(path) for path in (out / "pod-manifests").glob("*.yaml")}


def awkward_texts(random, count):
    """Strings that YAML would retype, fold or stumble over. None ends in white space, which RKE2 trims."""
    pieces = [
        *"true no On y null ~ = << 0644 0x1F 0o7 0b1 1e3 1_000 .5 .inf .NaN 1:30 2024-01-02 T10:00:00Z --- ... !!str".split(),
        *"-?:,[]{}#&*!|>'\"%@`\\/$+._ \t\n\r0aZ",
        *"\0\a\x1b\x7f\x85\xa0é\u2028\u2029\ufeff\ufffd\uffff😀",
        ": ",
        " #",
    ]
    return ["".join(random.choices(pieces, k=random.choice([0, 1, 1, 2, 3, 8]))).rstrip() for _ in range(count)]
