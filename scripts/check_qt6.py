"""Check the plugin for Qt 6 with QGIS's own migration script. Run by `make check-qt6`."""

from __future__ import annotations

import ast
import difflib
import enum
import os
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Iterator
from pathlib import Path

import qgis.core
import qgis.gui

from .environment import ROOT
from .package import write_package

# QGIS's script, as its authors publish it. It rewrites what would not run, so it gets a copy.
_CHECKER = ["--from", "qgis-pyqt5to6==0.0.0.dev0", "--with", "PyQt6", "--with", "PyQt6-QScintilla"]
_QGIS_NAMES = {**vars(qgis.core), **vars(qgis.gui)}


def checkers_findings(copy: Path) -> Iterator[str]:
    variables = {**os.environ, "PYTHONPATH": ""}
    command = [
        "uv",
        "tool",
        "run",
        "--quiet",
        "--python",
        ">=3.12",
        *_CHECKER,
        "pyqt5to6",
        str(copy),
    ]
    yield from subprocess.run(
        command, env=variables, stderr=subprocess.PIPE, text=True
    ).stderr.splitlines()
    for file in copy.rglob("*.py"):
        name = file.relative_to(copy)
        before, after = (path.read_text().splitlines() for path in (ROOT / name, file))
        yield from difflib.unified_diff(before, after, str(name), "for Qt 6", n=0, lineterm="")


def unscoped_qgis_enums(copy: Path) -> Iterator[str]:
    """The script knows QGIS's own enumerations only when it runs in a QGIS built with Qt 6."""
    for file in copy.rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_text())):
            if isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name):
                value = getattr(_QGIS_NAMES.get(node.value.id), node.attr, None)
                if isinstance(value, (enum.Enum, int)) and type(value) is not int:
                    yield f"{file.relative_to(copy)}:{node.lineno}: {ast.unparse(node)} is unscoped"


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        with zipfile.ZipFile(write_package(Path(folder, "roofpin.zip"))) as archive:
            archive.extractall(folder)
        copy = Path(folder, "roofpin")
        findings = [*unscoped_qgis_enums(copy), *checkers_findings(copy)]
    print("\n".join(findings) or "No findings.")
    sys.exit(bool(findings))


if __name__ == "__main__":
    main()
