"""Data goes from ui to gis to core, and heavy libraries never enter QGIS."""

import ast
import collections
import sys
from importlib.util import resolve_name

import pytest

from support.data import ROOT

IN_QGIS = {"qgis", "osgeo", "numpy", *sys.stdlib_module_names}
LIGHT_CORE = ("roofpin.core.api.", "roofpin.core.pipeline.")
SOURCES = [path for package in ("core", "gis", "ui") for path in (ROOT / package).rglob("*.py")]


def imports(path):
    package = ".".join(["roofpin", *path.relative_to(ROOT).parent.parts])
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{base}.{alias.name}" for alias in node.names)


def allowed(source, name):
    library = name.split(".")[0]
    if source.startswith("core/api/"):
        return name.startswith("roofpin.core.api.") or library in IN_QGIS - {"qgis", "osgeo"}
    if source.startswith("core/pipeline/"):
        return name.startswith(LIGHT_CORE) or library in IN_QGIS - {"qgis", "osgeo"}
    if source.startswith("core/"):
        return name.startswith("roofpin.core.") or library not in {
            "roofpin",
            "qgis",
            "osgeo",
            "PyQt5",
        }
    if source.startswith("gis/") and name.startswith(
        ("roofpin.ui", "qgis.gui", "qgis.PyQt.QtWidgets")
    ):
        return False
    return name.startswith((*LIGHT_CORE, "roofpin.gis", "roofpin.ui")) or library in IN_QGIS


def test_no_two_classes_share_a_name():
    trees = (ast.parse(path.read_text()) for path in SOURCES)
    names = [node.name for tree in trees for node in tree.body if isinstance(node, ast.ClassDef)]
    assert [name for name, count in collections.Counter(names).items() if count > 1] == []


@pytest.mark.parametrize("package", ["core/api/", "core/", "gis/", "ui/", "plugin.py"])
def test_import_directions(package):
    sources = {path.relative_to(ROOT).as_posix(): path for path in [*SOURCES, ROOT / "plugin.py"]}
    checked = [
        (s, name) for s, path in sources.items() if s.startswith(package) for name in imports(path)
    ]
    assert checked
    assert [pair for pair in checked if not allowed(*pair)] == []
