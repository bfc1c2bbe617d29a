import os
import pty
import subprocess
import sys
import zipfile

import geopandas
import pytest
import rasterio

from roofpin.core.standalone.commands.main import main
from support.command import COMMAND
from support.data import ROOT
from support.locate import clicks, make_scene

WITHOUT_QGIS = """
import sys
sys.modules.update(qgis=None, osgeo=None, PyQt5=None, distributed=None, dask=None)
from importlib.metadata import entry_points
sys.exit(entry_points(name="roofpin", group="console_scripts")["roofpin"].load()())
"""


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """Runs the command of the wheel, away from the checkout, where QGIS and Dask cannot load."""
    folder = tmp_path_factory.mktemp("wheel")
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder]
    subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
    with zipfile.ZipFile(next(folder.glob("roofpin-*.whl"))) as wheel:
        wheel.extractall(folder)

    def run(*arguments):
        command = [sys.executable, "-c", WITHOUT_QGIS, *map(str, arguments)]
        variables = {**os.environ, "PYTHONPATH": ""}
        return subprocess.run(command, cwd=folder, env=variables, capture_output=True, text=True)

    return run


def test_the_wheel_aligns(installed, sample, tmp_path):
    run = installed(
        "align", sample.footprints, sample.imagery, tmp_path / "a.gpkg", "--max-shift", 12
    )
    assert (run.returncode, run.stderr) == (0, "")
    assert "aligned" in run.stdout.splitlines()[-1]
    assert (geopandas.read_file(tmp_path / "a.gpkg")["rp_status"] == "aligned").mean() > 0.9


def test_the_wheel_locates(installed, tmp_path):
    scene, output = make_scene(tmp_path), tmp_path / "found.geojson"
    options = "--clicks", clicks(scene.click), "--output-mask", tmp_path / "mask.tif"
    run = installed("locate", scene.photo, scene.imagery, output, *options)
    assert run.returncode == 0, run.stderr
    assert run.stdout.splitlines()[-1].startswith("Click 1: found")
    outline = geopandas.read_file(output).geometry[0]
    assert outline.contains(scene.roof.point_on_surface())
    with rasterio.open(tmp_path / "mask.tif") as mask:
        assert mask.read().sum() * mask.res[0] ** 2 == pytest.approx(outline.area, rel=0.05)
        assert list(mask.sample(outline.point_on_surface().coords)) == [1]


def test_without_dask_the_extra_is_named(installed, sample, tmp_path):
    run = installed("align", sample.footprints, sample.imagery, tmp_path / "a", "--workers", 2)
    assert run.returncode == 1
    assert "[dask]" in run.stderr
    assert len(run.stderr.splitlines()) == 1


def test_a_terminal_gets_a_progress_bar(sample, tmp_path):
    screen, terminal = pty.openpty()
    arguments = ["align", sample.footprints, sample.imagery, tmp_path / "a.gpkg"]
    variables = {**os.environ, "TQDM_NCOLS": "80", "TQDM_NROWS": "24"}
    subprocess.run([*COMMAND, *arguments], stderr=terminal, env=variables, check=True)
    assert "%|" in os.read(screen, 1 << 16).decode(errors="replace")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("align missing.gpkg {imagery} out.gpkg", "missing.gpkg does not exist"),
        ("align {imagery} {imagery} out.gpkg", "cannot be opened as a vector layer"),
        ("align {footprints} {footprints} out.gpkg", "cannot be opened as imagery"),
        ("align {footprints} {imagery} {footprints}", "would replace"),
        ("align {footprints} {imagery} out.xlsx", "no other format"),
        ("align {footprints} {imagery} out.gpkg --max-shift 500", "at most 100"),
        ("align {footprints} {imagery} out.gpkg --method best", "invalid choice"),
        ("align {footprints} {imagery} out.gpkg --workers 0", "1 or more"),
        (
            "align {footprints} {imagery} out.gpkg --model missing.safetensors",
            "missing.safetensors",
        ),
        ("align {footprints}", "required"),
        ("locate missing.jpg {imagery} out.gpkg --clicks 1,2", "missing.jpg"),
        ("locate missing.jpg {imagery} out.gpkg --clicks here", "x,y;x,y"),
        ("locate a.jpg {imagery} out.gpkg --clicks 1,2 --output-mask {imagery}", "would replace"),
        ("placephotos missing {imagery} out.gpkg", "missing cannot be found"),
        ("placephotos . {imagery} out.gpkg --output-links links.gpkg", "name a layer"),
        ("placephotos . {imagery} {footprints} --footprints {footprints}", "would replace"),
        (
            "placephotos . {imagery} out.gpkg --footprints {footprints} --output-links OUT.gpkg",
            "the other output",
        ),
        ("evaluate missing report.html", "missing"),
    ],
)
def test_bad_input_ends_in_one_sentence(sample, tmp_path, monkeypatch, capsys, arguments, cause):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(SystemExit) as ending:
        sys.exit(main([word.format(**vars(sample)) for word in arguments.split()]))
    assert ending.value.code in (1, 2)
    (sentence,) = capsys.readouterr().err.splitlines()
    assert cause in sentence
    assert list(tmp_path.iterdir()) == []
