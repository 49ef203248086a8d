"""What `./dev package arm64` has built, under emulation."""

import pytest

from support.system import PODSTAGE, SOURCE, run

DIST = SOURCE / "dist/arm64"
CASES = sorted(path.parent for path in SOURCE.glob("tests/fixtures/recorded/*/etc"))


@pytest.fixture(scope="module")
def emulated(tmp_path_factory):
    """The tarball's program, on the tarball's libraries alone."""
    folder = tmp_path_factory.mktemp("arm64")
    run("tar", "--extract", "--strip-components=1", "--file", *DIST.glob("*.tar.gz"), "-C", folder)
    private = folder / "lib/podstage"
    return "qemu-aarch64", private / "podstage", "--library-path", private, private / "podstage.real"


def test_the_packages_are_for_arm64():
    fields = run("dpkg-deb", "--field", *DIST.glob("*.deb"), "Architecture", "Depends").stdout
    assert "arm64" in fields and "libgrpc++" in fields
    assert run("rpm", "--query", "--queryformat=%{ARCH}", "--package", *DIST.glob("*.rpm")).stdout == "aarch64"


def test_it_renders_the_same_pods(emulated, tmp_path):
    def rendered(program, case):
        out = tmp_path / f"{len(program)}-{case.name}"
        run(*program, "render", "--root", case, "--out", out, "--node-name=one")
        return {path.relative_to(out): path.read_text() for path in out.rglob("*.*")}

    assert CASES
    for case in CASES:
        assert rendered(emulated, case) == rendered([PODSTAGE], case) != {}
