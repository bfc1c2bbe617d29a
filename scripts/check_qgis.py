"""Run a command, by default the tests, in the oldest supported QGIS. Run by `make check-qgis`."""

from __future__ import annotations

import json
import os
import subprocess
import sys
from pathlib import Path

from .environment import CACHE, ROOT, micromamba, run

VERSION = os.environ.get("QGIS", "3.34")  # the oldest that RoofPin supports
_SHOW_VARIABLES = """
for activation in "$CONDA_PREFIX"/etc/conda/activate.d/*.sh; do source "$activation" >&2; done
python -c 'import json, os; print(json.dumps(dict(os.environ)))'
"""


def stock_qgis() -> Path:
    """An environment with that QGIS and no torch; built on first use."""
    prefix = CACHE / f"qgis-{VERSION}"
    if not (prefix / "bin" / "qgis").exists():
        packages = [f"qgis={VERSION}", "libopenblas"]
        run(micromamba(), "create", "--yes", "-p", prefix, "-c", "conda-forge", *packages)
    return prefix


def variables_in(prefix: Path, **more: str) -> dict[str, str]:
    """This process's variables, with `prefix` activated in place of the development environment."""
    own = os.environ["CONDA_PREFIX"]
    kept = {name: value for name, value in os.environ.items() if own not in value}
    paths = [path for path in os.environ["PATH"].split(os.pathsep) if own not in path]
    kept.update(CONDA_PREFIX=str(prefix), PYTHONPATH="", ROOFPIN_PYTHON=sys.executable)
    kept["PATH"] = os.pathsep.join([str(prefix / "bin"), *paths])
    activated = json.loads(subprocess.check_output(["bash", "-c", _SHOW_VARIABLES], env=kept))
    activated["PYTHONPATH"] = activated["PYTHONPATH"].strip(os.pathsep)
    return {**activated, "PROJ_NETWORK": "OFF", **more}


def run_desktop(script: Path, variables: dict[str, str], folder: Path) -> None:
    """Start QGIS under Xvfb, in a profile without RoofPin, and run `script` in it."""
    settings = Path(
        variables["QGIS_CUSTOM_CONFIG_PATH"], "profiles", "default", "QGIS", "QGIS3.ini"
    )
    settings.parent.mkdir(parents=True, exist_ok=True)
    settings.write_text(
        (ROOT / "scripts" / "profile.ini").read_text().replace("roofpin=true\n", "")
    )
    screen = ["xvfb-run", "-a", "-s", "-screen 0 1366x768x24"]
    qgis = ["qgis", "--nologo", "--noversioncheck", "--code", str(script)]
    subprocess.run(
        screen + qgis, env={**variables, "QT_QPA_PLATFORM": "xcb"}, cwd=folder, check=True
    )


def main() -> None:
    prefix = stock_qgis()
    variables, tools = variables_in(prefix), CACHE / f"qgis-{VERSION}-tools"
    # The tests' own packages go beside that environment, so that it stays as a user would have it.
    # That QGIS was built for NumPy 1.
    requirements: list[str | Path] = ["--requirements", ROOT / "requirements-dev.txt", "numpy<2"]
    run("uv", "pip", "install", "-q", "--python", prefix, "--target", tools, *requirements)
    paths = [ROOT / ".dev", ROOT / "tests", variables["PYTHONPATH"], tools]
    variables["PYTHONPATH"] = os.pathsep.join(map(str, paths))
    command = sys.argv[1:] or ["python", "-m", "pytest", "-q", "tests/gis", "tests/test_package.py"]
    sys.exit(subprocess.run(command, env=variables, cwd=ROOT, check=False).returncode)


if __name__ == "__main__":
    main()
