"""Commands from the manual's own text."""

import re

from support.system import SOURCE


def blocks(page, heading=None, kind="sh"):
    text = (SOURCE / page).read_text()
    if heading:
        text = text.split(f"## {heading}\n")[1].split("\n## ")[0]
    return re.findall(rf"^```{kind}\n(.*?)^```", text, re.S | re.M)


def follow(node, runbook, block=0, **own):
    """Runs one block. Each keyword has a word of the page, and what to put in its place."""
    script = blocks("docs/runbooks.md", runbook)[block]
    for word, replacement in own.values():
        assert word in script
        script = script.replace(word, replacement)
    return node.sh(script, timeout=600).stdout
