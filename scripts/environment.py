"""Build the development environment if it is missing or outdated, and print its folder.

Needs only Python. The environment lives outside the checkout, because the checkout is the plugin.
"""

from __future__ import annotations

import hashlib
import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
CACHE = Path(os.environ.get("ROOFPIN_CACHE", Path.home() / ".cache" / "roofpin"))
RECIPES = ("environment.yml", "requirements-engine.txt", "requirements-dev.txt")
FETCH_MICROMAMBA = """
import asyncio, sys, rattler
async def fetch():
    records = await rattler.solve(
        ["conda-forge"], ["micromamba"], virtual_packages=rattler.VirtualPackage.detect()
    )
    await rattler.install(records, sys.argv[1], show_progress=False)
asyncio.run(fetch())
"""


def run(*command: str | Path) -> None:
    # Standard output is reserved for the folder's name.
    subprocess.run(command, check=True, stdout=sys.stderr, stdin=subprocess.DEVNULL)


def micromamba() -> Path:
    if installed := shutil.which("micromamba"):
        return Path(installed)
    program = CACHE / "micromamba" / "bin" / "micromamba"
    if not program.exists():
        python = CACHE / "bootstrap" / "bin" / "python"
        venv.create(CACHE / "bootstrap", with_pip=True, clear=True)
        run(python, "-m", "pip", "install", "--quiet", "py-rattler")
        run(python, "-c", FETCH_MICROMAMBA, CACHE / "micromamba")
    return program


def main() -> None:
    prefix = CACHE / "env"
    wanted = hashlib.sha256(b"".join((ROOT / name).read_bytes() for name in RECIPES)).hexdigest()
    # Packages are only ever added, so checkouts with different recipes can share the environment.
    stamp = prefix / f"roofpin-recipes-{wanted[:16]}"
    if not stamp.exists():
        print(f"Building the development environment in {prefix}", file=sys.stderr)
        action = "install" if (prefix / "conda-meta").exists() else "create"
        run(micromamba(), action, "--yes", "--quiet", "-p", prefix, "-f", ROOT / RECIPES[0])
        run(prefix / "bin" / "python", "-m", "pip", "install", "-q", "-r", ROOT / RECIPES[2])
        stamp.touch()
    print(prefix)


if __name__ == "__main__":
    main()
