"""The ZIP against the rules of the QGIS plugin repository."""

import configparser
import json
import os
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from roofpin.scripts.package import ROOT, write_package

HEAVY = ("torch", "cv2", "scipy", "shapely", "transformers", "PIL", "roofpin.ui")
LOAD = f"""
import sys
import qgis.core
application = qgis.core.QgsApplication([], False)
of_qgis = set(sys.modules)
import roofpin
plugin = roofpin.classFactory(None)
plugin.initProcessing()
assert application.processingRegistry().algorithmById("roofpin:align")
print(roofpin.__file__, *set({HEAVY}) & set(sys.modules) - of_qgis, flush=True)
"""


@pytest.fixture(scope="module")
def package(tmp_path_factory):
    return write_package(tmp_path_factory.mktemp("dist") / "roofpin.zip")


@pytest.fixture(scope="module")
def unpacked(package):
    with zipfile.ZipFile(package) as archive:
        archive.extractall(package.parent / "plugins")
    return package.parent / "plugins" / "roofpin"


def test_it_is_one_small_folder_of_text_with_a_licence(package):
    with zipfile.ZipFile(package) as archive:
        texts = {name: archive.read(name).decode() for name in archive.namelist()}
    assert {Path(name).parts[0] for name in texts} == {"roofpin"}
    assert not [name for name in texts if re.search(r"/\.|__pycache__|/tests/", name)]
    assert "GNU GENERAL PUBLIC LICENSE" in texts["roofpin/LICENSE"]
    assert package.stat().st_size < 25e6
    assert package.read_bytes() == write_package(package.with_name("again.zip")).read_bytes()


def test_it_holds_every_file_of_the_plugin(unpacked):
    for folder in ("core", "gis", "ui", "resources"):
        for file in (ROOT / folder).rglob("*.*"):
            assert file.suffix == ".pyc" or (unpacked / file.relative_to(ROOT)).is_file()


def test_the_metadata_names_every_dependency(unpacked):
    parser = configparser.ConfigParser()
    parser.read(unpacked / "metadata.txt")
    metadata = parser["general"]
    assert (metadata["qgisMinimumVersion"], metadata["qgisMaximumVersion"]) == ("3.34", "4.99")
    assert (unpacked / metadata["icon"]).is_file()
    requirements = (unpacked / "requirements-engine.txt").read_text()
    for name in re.findall(r"^[\w-]+", requirements, re.MULTILINE):
        assert name.removesuffix("-python-headless") in metadata["about"].lower()


@pytest.mark.parametrize("system", ["win32", "darwin", "linux"])
def test_the_lock_has_one_version_of_every_requirement(unpacked, system):
    """If this fails, run `make lock`."""

    def read(name):
        lines = (
            line.partition("#")[0].strip() for line in (unpacked / name).read_text().split("\n")
        )
        return [Requirement(line) for line in lines if line]

    lock = read("constraints-engine.txt")
    assert not [pin for pin in lock if pin.url or pin.name.startswith("nvidia")]
    here = [pin for pin in lock if not pin.marker or pin.marker.evaluate({"sys_platform": system})]
    for requirement in read("requirements-engine.txt"):
        ((pinned,),) = [pin.specifier for pin in here if pin.name == requirement.name]
        assert pinned.operator == "=="
        assert pinned.version in requirement.specifier


def test_it_loads_without_the_engines_packages_or_any_dock(unpacked):
    paths = os.pathsep.join([str(unpacked.parent), os.environ["PYTHONPATH"]])
    variables = {**os.environ, "PYTHONPATH": paths, "PYTHONDONTWRITEBYTECODE": "1"}
    loaded = subprocess.run(
        [sys.executable, "-c", LOAD], env=variables, capture_output=True, text=True
    )
    assert loaded.stdout.split() == [str(unpacked / "__init__.py")], loaded.stderr


def test_the_repositorys_secret_scan_finds_nothing(unpacked):
    scan = [sys.executable, "-m", "detect_secrets", "-c", "1", "scan", "--all-files", "--no-verify"]
    assert json.loads(subprocess.check_output(scan, cwd=unpacked))["results"] == {}
