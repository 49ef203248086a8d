"""Usage errors, help, and the files that `podstage generate` derives from the tables of commands and keys."""

import json
import re
import shutil

import jsonschema
import pytest
import yaml

from support.pages import blocks
from support.system import PODSTAGE, SOURCE, run

SCHEMA = SOURCE / "config/config.schema.json"


@pytest.mark.parametrize(
    "words, message",
    [
        ("", "Usage: podstage COMMAND"),
        ("rendr", "did you mean render?"),
        ("config", "config check, config show, config explain"),
        ("config explain", "needs KEY"),
        ("render", "needs --out DIR"),
        ("config show --node-nam=hunter2", "did you mean --node-name?"),
        ("config show --token hunter2 hunter2", "more arguments"),
        ("config show --debug false", "as in --debug=false"),
        ("config show --json=yes", "takes no value"),
        ("config show --role worker", "server or agent"),
        ("agent --cluster-cidr 10.0.0.0/8", "for servers only"),
    ],
)
def test_bad_usage_exits_with_2_and_quotes_no_value(node, words, message):
    done = node.podstage(*words.split(), status=2)
    assert message in done.stderr and "hunter2" not in done.stderr and done.stdout == ""


@pytest.mark.parametrize("ending", [["--root", ""], ["--root="], ["--root"]])
def test_an_empty_root_is_not_the_host(ending):
    assert "--root needs a value" in run(PODSTAGE, "config", "explain", "v", *ending, status=2).stderr


def test_flags_are_spelt_as_for_rke2(node):
    words = ["-i", "192.0.2.1", "config", "-debug", "show", "--selinux=0", "--kubelet-arg", "--v=2", "--node-label=[a,b]"]
    expected = {"node-ip": ["192.0.2.1"], "debug": True, "selinux": False, "kubelet-arg": ["--v=2"]}
    assert node.report(*words) == expected | {"node-label": ["[a,b]"]}


def test_help_lists_every_key_of_a_role():
    def keys(role):
        lines = run(PODSTAGE, role, "--help").stdout.partition("Keys of config.yaml")[2].splitlines()
        return [line for line in lines if line.startswith("  -") and "--podstage-" not in line]

    assert (len(keys("server")), len(keys("agent"))) == (134, 66)
    assert "--strict" in run(PODSTAGE, "help", "config", "check").stdout
    assert run(PODSTAGE, "--version").stdout.startswith("podstage ")


@pytest.mark.parametrize("what, file", [("schema", SCHEMA), ("keys", SOURCE / "docs/keys.md")])
def test_generated_files_are_current(what, file):
    assert file.read_text() == run(PODSTAGE, "generate", what).stdout, f"run: podstage generate {what} >{file}"


@pytest.fixture(scope="module")
def validator():
    schema = json.loads(SCHEMA.read_text())
    jsonschema.Draft202012Validator.check_schema(schema)
    return jsonschema.Draft202012Validator(schema)


def test_the_schema_accepts_the_examples_and_operators_files(validator):
    files = [*SOURCE.glob("config/config.yaml"), *SOURCE.glob("config/config.yaml.d/*")]
    files += SOURCE.glob("tests/fixtures/operators/**/*.yaml")
    refused = {file.parent.name for file in files if not validator.is_valid(yaml.safe_load(file.read_text()))}
    assert refused == {"stig-first-server"}  # It has a key that RKE2 does not know.


@pytest.mark.parametrize("text", ["kubelet_arg: []", "kubelet-arg: [{a: b}]", "selinux: maybe", "profile: cis-1.23"])
def test_the_schema_refuses_mistakes(validator, text):
    assert not validator.is_valid(yaml.safe_load(text))


def test_the_examples_pass_a_strict_check(node):
    shutil.copytree(SOURCE / "config", node / "/etc/rancher/rke2")
    assert "0 errors, 0 warnings in 3 files" in node.podstage("config", "check", "--strict").stdout


@pytest.mark.parametrize(
    "line, offered",
    [
        ("ren", "render"),
        ("config s", "show"),
        ("config check --str", "--strict"),
        ("config explain kubelet-a", "kubelet-arg"),
        ("plan --role a", "agent"),
    ],
)
def test_bash_completes(line, offered):
    script = run(PODSTAGE, "generate", "bash").stdout
    script += f"""COMP_WORDS=(podstage {line}); COMP_CWORD={len(line.split())}
        _podstage podstage "${{COMP_WORDS[-1]}}" "${{COMP_WORDS[-2]}}"; echo "${{COMPREPLY[@]}}" """
    assert run("bash", "-c", script).stdout == f"{offered}\n"


def test_the_help_of_each_command_has_an_example_that_is_valid_usage(node):
    table = run(PODSTAGE, "--help").stdout.split("Commands:\n")[1].split("\n\n")[0]
    for name in (line.strip().split("  ")[0] for line in table.splitlines()):
        example = re.search(rf"^Example: podstage ({name} [^>&\n]*)", run(PODSTAGE, *name.split(), "--help").stdout, re.M)
        # The parser takes the example first, and only then stumbles over the last flag.
        assert "--no-such-flag" in run(PODSTAGE, *example[1].split(), "--no-such-flag=1", status=2).stderr, name


def test_every_page_puts_the_release_in_the_same_file():
    for page in (SOURCE / "README.md", *SOURCE.glob("docs/*.md")):
        for block in blocks(page):
            assert all("99-release.yaml" in line for line in block.splitlines() if "podstage-release:" in line), page
