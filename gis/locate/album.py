"""A folder of photos, and their cameras as a layer."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from qgis.core import (
    QgsCategorizedSymbolRenderer,
    QgsFeature,
    QgsFeedback,
    QgsGeometry,
    QgsMarkerSymbol,
    QgsPointXY,
    QgsRendererCategory,
    QgsVectorLayer,
)

from ...core.api.locate import Camera, OpenPhoto, PhotoInfo, ReadCameras
from ...core.pipeline.locate.folders import find_photos
from ..engine import ENGINE, engine_work
from ..ground import WGS84

_COLOURS = {"to do": "#ffb000", "done": "#00e5a0"}


@dataclass(frozen=True)
class Album:
    name: str
    photos: list[Path]
    cameras: list[Camera]


def open_photo(
    path: str, feedback: QgsFeedback | None = None, with_preview: bool = False
) -> PhotoInfo:
    return ENGINE.call(OpenPhoto(path, with_preview), feedback)


def read_album(paths: list[Path], feedback: QgsFeedback | None = None) -> Album:
    photos = find_photos(paths, engine_work(feedback))
    cameras = ENGINE.call(ReadCameras([str(photo) for photo in photos]), feedback)
    folder = paths[0] if paths[0].is_dir() else paths[0].parent
    return Album(folder.name, photos, cameras)


def camera_layer(album: Album) -> QgsVectorLayer:
    """A scratch layer with a point for each photo that has a position; `number` is from 1."""
    columns = ("number:integer", "photo:string(0)", "heading:double", "state:string")
    uri = "&".join([f"Point?crs={WGS84}", *(f"field={column}" for column in columns)])
    layer = QgsVectorLayer(uri, f"Photos in {album.name}", "memory")
    layer.setCustomProperty("skipMemoryLayersCheck", 1)  # it is rebuilt from the folder
    features = []
    for number, (photo, camera) in enumerate(zip(album.photos, album.cameras), 1):
        if camera.position:
            feature = QgsFeature(layer.fields())
            feature.setAttributes([number, photo.name, camera.heading, "to do"])
            feature.setGeometry(QgsGeometry.fromPointXY(QgsPointXY(*camera.position)))
            features.append(feature)
    layer.dataProvider().addFeatures(features)
    categories = [
        QgsRendererCategory(state, QgsMarkerSymbol.createSimple({"color": c, "size": "3"}), state)
        for state, c in _COLOURS.items()
    ]
    layer.setRenderer(QgsCategorizedSymbolRenderer("state", categories))
    return layer


def mark_done(layer: QgsVectorLayer, album: Album, done: set[Path]) -> None:
    state = layer.fields().lookupField("state")
    layer.dataProvider().changeAttributeValues(
        {
            point.id(): {state: "done" if album.photos[point["number"] - 1] in done else "to do"}
            for point in layer.getFeatures()
        }
    )
    layer.triggerRepaint()
