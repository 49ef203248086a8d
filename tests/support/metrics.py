"""Prometheus' text format, which its own tool checks."""

from support.system import run


def samples(text):
    """Each value by its name and labels, without the prefix."""
    run("promtool", "check", "metrics", input=text)
    pairs = (line.rpartition(" ") for line in text.splitlines() if not line.startswith("#"))
    return {name.removeprefix("podstage_"): float(value) for name, _, value in pairs}
