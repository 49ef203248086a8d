"""usage: python -m fuzz BUILD_FOLDER SECONDS [TARGET...]

Runs each target for that long. What it learns, and an input that fails, stay in BUILD_FOLDER/corpus.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

from support import archives
from support.system import ENVIRONMENT, SOURCE

SEEDS = SOURCE / "tests/fuzz/corpus"
TARGETS = ("settings", "references", "manifests", "archives", "registries", "templates", "routes", "tunnel")


def write_archive_seeds(folder):
    """Made here rather than kept, as they are binary."""
    images = [archives.Image(name, [b"shared", name.encode()]) for name in ("a:1", "r.test:5000/b/c:2")]
    for layout in archives.LAYOUTS:
        archives.write_archive(folder / f"{layout}.tar", images, layout=layout)
    for suffix in archives.COMPRESSORS:
        archives.write_archive(folder / f"last{suffix}", images[:1], manifest_first=False)


def write_tunnel_seeds(folder):
    (folder / "all").write_bytes(b"\2\4\2\0data\n\2\4\14\n\2\4\16\n\2\0\20\2\0\0\0\0\0\0\0\n\2\6\4\0tcp/127.0.0.1:10250\n\2\4\6EOF")


def survives(build, seconds, target):
    corpus = build / "corpus" / target
    corpus.mkdir(parents=True, exist_ok=True)
    make_seeds = {"archives": write_archive_seeds, "tunnel": write_tunnel_seeds}.get(target)
    if make_seeds:
        make_seeds(corpus)
    seeds = [] if make_seeds else [SEEDS / target]
    options = [f"-max_total_time={seconds}", "-timeout=20", f"-artifact_prefix={corpus}-", "-print_final_stats=1", "-verbosity=0", "-print_funcs=0"]
    print(f"fuzzing {target}", flush=True)
    with tempfile.TemporaryDirectory(prefix="podstage-") as scratch:
        command = [build / "tests/fuzz/fuzz", *options, corpus, *seeds]
        return subprocess.run(command, cwd=scratch, env=ENVIRONMENT | {"FUZZ_TARGET": target}).returncode == 0


if len(sys.argv) < 3:
    sys.exit(__doc__)
failed = [target for target in sys.argv[3:] or TARGETS if not survives(Path(sys.argv[1]).resolve(), sys.argv[2], target)]
sys.exit(f"faults found in: {', '.join(failed)}" if failed else 0)
