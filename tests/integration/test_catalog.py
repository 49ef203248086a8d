"""The journal catalog explains exactly the messages that podstage has."""

import re

from support.system import SOURCE, run

CATALOG = SOURCE / "systemd/podstage.catalog"
EVENTS = re.findall(r'Id (\w+)\{"(\w+)"\}', (SOURCE / "agent/base/events.h").read_text())


def test_each_id_has_one_entry_and_each_entry_an_id():
    ids = [identifier for _, identifier in EVENTS]
    assert len(ids) == len(set(ids)) > 0
    assert sorted(re.findall(r"^-- (\w+)$", CATALOG.read_text(), re.MULTILINE)) == sorted(ids)


def test_each_id_is_logged_somewhere_and_is_in_the_manual():
    code = "".join(path.read_text() for path in (SOURCE / "agent").rglob("*.cpp"))
    manual = (SOURCE / "docs/troubleshooting.md").read_text()
    assert [name for name, identifier in EVENTS if f"event::{name}" not in code or identifier not in manual] == []


def test_journalctl_gives_a_subject_a_cause_and_a_remedy_for_each(node):
    node.write("/usr/lib/systemd/catalog/podstage.catalog", CATALOG.read_text())
    run("journalctl", "--root", node.root, "--update-catalog")
    entries = run("journalctl", "--root", node.root, "--dump-catalog").stdout.split("-- ")[1:]
    assert len(entries) == len(EVENTS)
    for entry in entries:
        heading, cause, remedy = entry.strip().split("\n\n")
        assert "\nSubject: " in heading and cause.endswith(".") and remedy.startswith("Remedy: "), entry
