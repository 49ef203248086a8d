"""YAML files past each of podstage's limits."""

PAST_A_LIMIT = {
    "size": "#" * (2 << 20),
    "values": "tls-san: [" + "a," * 200_000 + "]",
    "list items": "tls-san:\n" + "- a\n" * 200_000,
    "flow nesting": "a: " + "[" * 500_000,
    "block nesting": "a:\n" + "- " * 200 + "x",
    "aliases": "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(30)),
    "aliased text": f"a: &a {'x' * 500_000}\nb: [{'*a, ' * 1000}]",
}
