"""Runs a script beside GraphToolbox, which is GPL-3.0 and so lives in an environment of its own.

That environment reads this one's packages after its own, so both sides time the same PyTorch and PyTorch Geometric.
"""

import json
import os
import subprocess
import sys
import sysconfig
import tempfile
import venv
from pathlib import Path
from typing import Any

HOME = Path(__file__).resolve().parent / ".peer"
PYTHON = HOME / "bin" / "python"
RELEASE = "graphtoolbox==0.2.0"
# Its requirements that this project lacks, less Jupyter and a dashboard that no benchmark opens.
REQUIREMENTS = ("colorama", "colorcet", "cvxopt", "einops", "fastdtw", "matplotlib", "seaborn", "umap-learn")


def install() -> None:
    stamp = HOME / RELEASE
    if stamp.exists():
        return
    print(f"Installing {RELEASE} in {HOME}", file=sys.stderr)
    venv.create(HOME, with_pip=True, symlinks=True)
    packages = Path(sysconfig.get_path("purelib", "venv", {"base": str(HOME)}))
    (packages / "shared.pth").write_text(sysconfig.get_path("purelib"))
    # It is pure Python and declares 3.12 at most. The comparison needs both sides on one interpreter.
    for arguments in (("--no-deps", "--ignore-requires-python", RELEASE), REQUIREMENTS):
        subprocess.run([PYTHON, "-m", "pip", "install", "--quiet", *arguments], check=True)
    stamp.touch()


def run(script: Path, request: Any, threads: int = 1) -> Any:
    """Call `script` on the CPU in an empty folder. It reads request.json there and writes reply.json."""
    install()
    settings = {"OMP_NUM_THREADS": str(threads), "GRAPHTOOLBOX_DEVICE": "cpu", "MPLBACKEND": "agg"}
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "request.json").write_text(json.dumps(request))
        done = subprocess.run(
            [PYTHON, script.resolve()], cwd=folder, env=os.environ | settings, capture_output=True, text=True
        )
        if done.returncode:
            raise SystemExit(f"{script.name} failed beside GraphToolbox:\n{done.stderr[-3000:]}")
        return json.loads(Path(folder, "reply.json").read_text())
