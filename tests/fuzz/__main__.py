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
TARGETS = ("settings", "references", "manifests", "archives", "registries")


def write_archive_seeds(folder):
    """Made here rather than kept, as they are binary."""
    images = [archives.Image(name, [b"shared", name.encode()]) for name in ("a:1", "r.test:5000/b/c:2")]
    for layout in archives.LAYOUTS:
        archives.write_archive(folder / f"{layout}.tar", images, layout=layout)
    for suffix in archives.COMPRESSORS:
        archives.write_archive(folder / f"last{suffix}", images[:1], manifest_first=False)


def survives(build, seconds, target):
    corpus = build / "corpus" / target
    corpus.mkdir(parents=True, exist_ok=True)
    if target == "archives":
        write_archive_seeds(corpus)
    seeds = [] if target == "archives" else [SEEDS / target]
    options = [f"-max_total_time={seconds}", "-timeout=20", f"-artifact_prefix={corpus}-", "-print_final_stats=1", "-verbosity=0", "-print_funcs=0"]
    print(f"fuzzing {target}", flush=True)
    with tempfile.TemporaryDirectory(prefix="podstage-") as scratch:
        command = [build / "tests/fuzz/fuzz", *options, corpus, *seeds]
        return subprocess.run(command, cwd=scratch, env=ENVIRONMENT | {"FUZZ_TARGET": target}).returncode == 0


if len(sys.argv) < 3:
    sys.exit(__doc__)
failed = [target for target in sys.argv[3:] or TARGETS if not survives(Path(sys.argv[1]).resolve(), sys.argv[2], target)]
sys.exit(f"faults found in: {', '.join(failed)}" if failed else 0)
