"""`make demo`: align a synthetic town, find its unmapped roofs, locate one, and show it all."""

import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import shapely
from numpy.typing import NDArray
from qgis.core import (
    QgsApplication,
    QgsFillSymbol,
    QgsProcessingContext,
    QgsProcessingFeedback,
    QgsProject,
    QgsRasterLayer,
    QgsReferencedRectangle,
    QgsVectorLayer,
)

from ..core.geometry import iou
from ..gis.align.style import style_by_status
from ..gis.engine import ENGINE
from ..gis.locate.features import STYLE
from ..gis.provider import Provider
from .demo_locate import demo_locate
from .town import CORNER, Town, is_standing, make_town, write_footprints

_BEFORE, _AFTER, _PROPOSED = (255, 166, 0), (0, 229, 255), (255, 0, 255)
_GONE, _UNMAPPED_EVERY = 0.03, 12


def panel(
    town: Town, shapes: NDArray[np.object_], colour: tuple[int, int, int], caption: str
) -> NDArray[np.uint8]:
    image = town.image.copy()
    for shape in shapes:
        points = (shapely.get_coordinates(shape) - CORNER) / town.resolution * [1, -1]
        corners = np.round(16 * (points + np.array([-0.5, len(image) - 0.5]))).astype(np.int32)
        cv2.polylines(image, [corners], True, colour, 2, cv2.LINE_AA, 4)
    image[:64] = 255
    cv2.putText(image, caption, (16, 44), cv2.FONT_HERSHEY_SIMPLEX, 1.2, (0, 0, 0), 2, cv2.LINE_AA)
    return image


def run(name: str, **paths: Path) -> dict[str, Any]:
    algorithm = QgsApplication.processingRegistry().createAlgorithmById(f"roofpin:{name}")
    parameters = {key: str(path) for key, path in paths.items()}
    return algorithm.run(parameters, QgsProcessingContext(), QgsProcessingFeedback(), {}, False)[0]


def shapes_of(layer: QgsVectorLayer) -> NDArray[np.object_]:
    return shapely.from_wkb([feature.geometry().asWkb().data() for feature in layer.getFeatures()])


def align(town: Town, imagery: Path, folder: Path) -> list[Any]:
    displaced = town.displaced(town.leaning_offsets())
    footprints, output = (
        write_footprints(folder / "footprints.gpkg", displaced),
        folder / "aligned.gpkg",
    )
    outputs = run("align", INPUT=footprints, IMAGERY=imagery, OUTPUT=output)
    before = QgsVectorLayer(str(footprints), "Displaced footprints")
    after = QgsVectorLayer(str(output), "Aligned footprints")
    moved = shapes_of(after)

    print(f"Synthetic town: {outputs['SUMMARY']}")
    panels = []
    for word, shapes, colour in (("before", displaced, _BEFORE), ("after", moved, _AFTER)):
        figure = f"IoU {word}: {iou(shapes, town.roofs).mean():.3f}"
        panels.append(panel(town, shapes, colour, f"Synthetic town, {figure}"))
        print(figure)
    cv2.imwrite(str(folder / "before-after.png"), np.hstack(panels)[..., ::-1])
    print(f"Picture: {folder / 'before-after.png'}")

    dashed = {"style": "no", "outline_color": "white", "outline_style": "dash"}
    before.renderer().setSymbol(QgsFillSymbol.createSimple(dashed))
    style_by_status(after)
    return [before, after]


def find_missing(
    town: Town, unmapped: NDArray[np.object_], imagery: Path, folder: Path
) -> QgsVectorLayer:
    output, picture = folder / "proposed.gpkg", folder / "proposed.png"
    run("findmissing", INPUT=folder / "aligned.gpkg", IMAGERY=imagery, OUTPUT=output)
    layer = QgsVectorLayer(str(output), "Proposed roofs")
    shapes = shapes_of(layer)
    found = (iou(unmapped[:, None], shapes) > 0.5).any(axis=1).sum()
    figure = f"{len(shapes)} proposals find {found} of {len(unmapped)} unmapped roofs"
    cv2.imwrite(str(picture), panel(town, shapes, _PROPOSED, figure)[..., ::-1])
    print(f"{figure}.\nPicture: {picture}")
    outline = {"style": "no", "outline_color": "magenta", "outline_width": "0.6"}
    layer.renderer().setSymbol(QgsFillSymbol.createSimple(outline))
    return layer


def main() -> None:
    folder = Path(sys.argv[1]).resolve()
    folder.mkdir(parents=True, exist_ok=True)
    application, provider = QgsApplication([], False), Provider()
    application.initQgis()
    QgsApplication.processingRegistry().addProvider(provider)

    town = make_town(missing=_GONE)  # a few footprints without a roof leave something to review
    count = len(town.roofs)
    is_unmapped = (np.arange(count) % _UNMAPPED_EVERY == 0) & is_standing(count, _GONE)
    mapped = replace(town, roofs=town.roofs[~is_unmapped], rows=town.rows[~is_unmapped])
    imagery = town.write_image(folder / "synthetic-town.tif")
    raster = QgsRasterLayer(str(imagery), "Synthetic town")
    layers = [raster, *align(mapped, imagery, folder)]
    layers.append(find_missing(town, town.roofs[is_unmapped], imagery, folder))
    layers.append(QgsVectorLayer(str(demo_locate(town, imagery, folder)), "Located"))
    layers[-1].loadNamedStyle(str(STYLE))
    ENGINE.stop()

    project, path = QgsProject.instance(), folder / "demo.qgz"
    project.setCrs(raster.crs())
    project.viewSettings().setDefaultViewExtent(
        QgsReferencedRectangle(raster.extent(), raster.crs())
    )
    for layer in layers:
        project.addMapLayer(layer)
    project.write(str(path))
    project.clear()
    print(f"Project: {path}", flush=True)
    if os.environ.get("QT_QPA_PLATFORM") != "offscreen":
        subprocess.run(["qgis", "--project", str(path)], check=False)


if __name__ == "__main__":
    main()
