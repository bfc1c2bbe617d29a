"""Every tool that writes, to every destination, under cancel, failure and a full disk."""

import contextlib
from types import SimpleNamespace

import pytest
from qgis.core import QgsProcessingException, QgsProcessingFeedback, QgsVectorLayer

from roofpin.core.api.errors import EngineError, RoofPinError
from roofpin.gis.engine import ENGINE
from roofpin.gis.export.export import Export
from roofpin.gis.output.destinations import destination_of
from roofpin.gis.provider import Provider
from support.locate import clicks, make_scene
from support.locate_files import write_cvogl, write_random_checkpoint
from support.outputs import SQUARE, SUFFIXES, contents, layer_of, room_for, write
from support.processing import run
from support.review import CONTEXT

POSTGIS = "PostGIS"
# The tool, the output, where it goes, and the progress at which the mishap comes.
CASES = [
    *(("align", "OUTPUT", where, 100) for where in (*SUFFIXES, POSTGIS)),
    *(("locate", "OUTPUT", where, 0) for where in (*SUFFIXES, POSTGIS)),
    *(("export", "OUTPUT", where, 0) for where in SUFFIXES),
    ("locate", "OUTPUT_MASK", ".tif", 0),
    ("placephotos", "OUTPUT", ".gpkg", 0),
    ("placephotos", "OUTPUT_LINKS", ".gpkg", 0),
    ("findmissing", "OUTPUT", ".gpkg", 0),
    ("findmissing", "OUTPUT_MAP", ".tif", 0),
    ("evaluate", "OUTPUT", ".html", 0),
    ("report", "OUTPUT", ".html", 0),
    ("evaluatelocator", "OUTPUT", ".html", 0),
    ("exportlabels", "OUTPUT", "folder", 100),
    ("trainoffsets", "OUTPUT", ".safetensors", 1),
    ("trainlocator", "OUTPUT", ".pth", 1),
    ("trainlocator", "OUTPUT_EXAMPLES", "folder", 0),
]
# In the last transaction, when the old table has been dropped.
DISK_FILLS = """
    CREATE OR REPLACE FUNCTION no_room() RETURNS event_trigger LANGUAGE plpgsql
    AS $$ BEGIN RAISE disk_full USING MESSAGE = 'No space left on device'; END $$;
    CREATE EVENT TRIGGER disk_fills ON ddl_command_end WHEN TAG IN ('CREATE INDEX')
    EXECUTE FUNCTION no_room()"""


class Mishap(QgsProcessingFeedback):
    """Cancels or fails at the first check for which `is_due` holds."""

    def __init__(self, kind, is_due):
        super().__init__()
        self.kind, self.is_due = kind, is_due

    def isCanceled(self):
        due = self.kind != "full disk" and self.is_due(self.progress())
        if due and self.kind == "failure":
            raise EngineError("It failed.")
        return due


@pytest.fixture(scope="module")
def given(tmp_path_factory):
    """Each tool's inputs, as small as they can be."""
    scene = make_scene(tmp_path_factory.mktemp("given"), blocks=(1, 1))
    layers = {"INPUT": scene.footprints, "IMAGERY": scene.imagery}
    result = run("align", **layers, OUTPUT=scene.folder / "result.gpkg")["OUTPUT"]
    models = {"CHECKPOINT": write_random_checkpoint(scene.folder / "m.pth"), "SEGMENTER": "none"}
    photo = {"PHOTO": scene.photo, "CLICKS": clicks(scene.click), "IMAGERY": scene.imagery}
    examples = {"EXAMPLES": write_cvogl(scene.folder / "cvogl")}
    return {
        "align": layers,
        "export": {"INPUT": result},
        "locate": {**photo, **models, "OUTPUT": "memory:"},
        "placephotos": {"FOLDER": scene.photo, "IMAGERY": scene.imagery, "OUTPUT": "memory:"},
        "findmissing": {"IMAGERY": scene.imagery, "OUTPUT": "memory:"},
        "evaluate": {"INPUT": result, "REFERENCE": scene.footprints},
        "report": {"INPUT": result},
        "evaluatelocator": {**examples, **models, "LIMIT": 1},
        "exportlabels": {**layers, "INPUT": result, "SKIP_REVIEW": False},
        "trainoffsets": {**layers, "INPUT": result, "STEPS": 4, "RESOLUTION": 1},
        "trainlocator": {**examples, "CHECKPOINT": models["CHECKPOINT"], "EPOCHS": 50},
        "OUTPUT_EXAMPLES": {"IMAGERY": scene.imagery, "FOOTPRINTS": scene.footprints},
    }


def in_files(folder, where):
    """A destination that holds earlier work."""
    path, earlier = folder / f"out{where}", layer_of([(SQUARE,)])
    if where in SUFFIXES:
        write(earlier, path)
        if where == ".gpkg":
            write(earlier, path, "roads")
    elif where == "folder":
        path.mkdir()
        for name in ("examples.json", "tile-1.png"):
            (path / name).write_text("earlier")
    else:
        path.write_text("earlier")
    return SimpleNamespace(
        name=path,
        state=lambda: {p: data for p, data in contents(folder).items() if not is_resumable(p)},
        is_drafted=lambda: any(folder.rglob(".roofpin-*/*")),
        filled=lambda: room_for(300, ENGINE.pid),
    )


def is_resumable(path):
    """Interrupted training keeps these on purpose."""
    return path.suffix in (".resume", ".best")


def in_postgis(database):
    address, earlier = database.address("out"), layer_of([(SQUARE,)])
    with destination_of(address).open(
        earlier.fields(), earlier.wkbType(), earlier.crs(), None
    ) as s:
        s.add(list(earlier.getFeatures()))

    def tables():
        return database.execute("SELECT tablename FROM pg_tables ORDER BY 1")

    return SimpleNamespace(
        name=address,
        state=lambda: (tables(), database.execute("SELECT * FROM out")),
        is_drafted=lambda: "roofpin_draft" in str(tables()),
        filled=lambda: contextlib.nullcontext(database.execute(DISK_FILLS)),
    )


@pytest.mark.filterwarnings("ignore:Exception ignored in. <built-in function delete_Dataset")
@pytest.mark.parametrize("mishap", ["cancel", "failure", "full disk"])
@pytest.mark.parametrize(("tool", "output", "where", "percent"), CASES)
def test_what_existed_is_intact(request, given, tmp_path, tool, output, where, percent, mishap):
    if where == POSTGIS:
        target = in_postgis(request.getfixturevalue("database"))
    else:
        target = in_files(tmp_path, where)
    before, trains = target.state(), where in (".safetensors", ".pth")
    feedback = Mishap(mishap, lambda done: done >= percent and (trains or target.is_drafted()))
    ENGINE.start()
    cause = {"cancel": "Cancelled", "failure": "It failed", "full disk": "No space|free space"}
    with (
        target.filled() if mishap == "full disk" else contextlib.nullcontext(),
        pytest.raises((QgsProcessingException, RoofPinError), match=cause[mishap]),
    ):
        write_with(tool, feedback, {**given.get(output, given[tool]), output: target.name})
    assert target.state() == before


def write_with(tool, feedback, parameters):
    if tool == "export":
        Export(QgsVectorLayer(parameters["INPUT"]), parameters["OUTPUT"], CONTEXT).run(feedback)
    else:
        run(tool, feedback, **parameters)


def test_no_output_is_left_out_of_the_cases():
    provider = Provider()
    provider.refreshAlgorithms()
    outputs = {
        (algorithm.name(), definition.name())
        for algorithm in provider.algorithms()
        for definition in algorithm.destinationParameterDefinitions()
    }
    assert outputs == {case[:2] for case in CASES} - {("export", "OUTPUT")}
