"""The paper's ablation in its two-class mIoU, on real scenes, through the Processing algorithms.

Ten buildings a scene serve as controls and are not scored in any column. The argument is the
number of training steps.
"""

import shutil
import sys

import numpy as np
from osgeo import gdal
from qgis.core import QgsRasterLayer, QgsVectorLayer

from support.data import DATA, ROOT
from support.processing import run, start_qgis

SCENES = {
    "lean": ("brazil", "chicago", "joplin_0", "mexico_10"),
    "real": ("mexico_10_later", "mexico_12_later", "mexico_5_later", "mexico_6_later"),
}
STAGES = ("raw", "correlation", "self-alignment", "with prior", "with regression", "auto")
CONTROLS = 10


def subset(source, bids):
    layer = QgsVectorLayer(str(source))
    layer.setSubsetString(f"bid IN ({', '.join(map(str, bids))})")
    return layer


def ablate(scene, case, steps):
    source, folder = DATA / "align" / scene, ROOT / "build" / "bench" / "omaf" / scene
    folder.mkdir(parents=True, exist_ok=True)
    # A copy, because QGIS opens a GeoPackage for writing to filter it.
    footprints = shutil.copyfile(source / f"{case}.gpkg", folder / "raw.gpkg")
    imagery = source / "image.tif"
    answers = folder / "answers.gpkg"
    answers.unlink(missing_ok=True)
    gdal.VectorTranslate(answers, source / "answers.gpkg", layers=[case]).Close()
    bids = np.random.default_rng(0).permutation(
        [f["bid"] for f in QgsVectorLayer(str(answers)).getFeatures()]
    )
    controls, scored = subset(answers, bids[:CONTROLS]), bids[CONTROLS:]

    def aligned(name, **parameters):
        output = folder / f"{name}.gpkg"
        output.unlink(missing_ok=True)
        return run("align", INPUT=footprints, IMAGERY=imagery, OUTPUT=output, **parameters)[
            "OUTPUT"
        ]

    with_prior, model = (
        aligned("prior", METHOD="paper", CONTROL=controls),
        folder / "model.safetensors",
    )
    run("trainoffsets", INPUT=with_prior, IMAGERY=imagery, STEPS=steps, OUTPUT=model)
    results = (
        footprints,
        aligned("correlation", METHOD="correlation"),
        aligned("paper", METHOD="paper"),
        with_prior,
        aligned("regression", METHOD="paper", MODEL=model),
        aligned("auto"),
    )
    common = {"REFERENCE": subset(answers, scored), "EXTENT": QgsRasterLayer(str(imagery))}
    return [run("evaluate", INPUT=subset(result, scored), **common)["MIOU"] for result in results]


def main():
    gdal.UseExceptions()
    start_qgis()
    steps = int(sys.argv[1]) if len(sys.argv) > 1 else 150
    print(f"\nTwo-class mIoU, {steps} training steps\n{'':22}", *(f"{s:>15}" for s in STAGES))
    for case, scenes in SCENES.items():
        rows = []
        for scene in scenes:
            rows.append(ablate(scene, case, steps))
            print(f"{case:5} {scene:16}", *(f"{value:15.2f}" for value in rows[-1]), flush=True)
        print(f"{case:5} {'mean':16}", *(f"{value:15.2f}" for value in np.mean(rows, axis=0)))


if __name__ == "__main__":
    main()
