"""Reading the report of `podstage doctor --json`."""

# A busy test machine must not cut a check short.
PATIENT = ("--timeout", "60")


def complaints(report):
    """The findings of each check that has any, as one text."""

    def text(finding):
        place = ":".join(str(finding[key]) for key in ("file", "line") if key in finding)
        assert finding["remedy"], f"no remedy for {finding}"
        return "\n".join([f"{place}: {finding['problem']}", *finding["evidence"], finding["remedy"]])

    return {check["name"]: "\n".join(map(text, check["findings"])) for check in report["checks"] if check["findings"]}


def only_complaint(report, name, status):
    found = complaints(report)
    assert (list(found), report["status"]) == ([name], status), found
    return found[name]
