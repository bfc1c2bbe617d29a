"""What the Locate dock keeps in the project, so that a job goes on where it was left."""

from __future__ import annotations

import json
from collections import defaultdict
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from qgis.core import QgsCoordinateReferenceSystem, QgsProject, QgsRectangle, QgsReferencedRectangle

from ...core.api.locate import PhotoInfo, View
from ..ground import extent_of
from ..output.crs import full_wkt
from .result_layers import file_of

_VERSION = 1
_ENTRY, _RESULTS_ENTRY = ("roofpin", "locate/workspace"), ("roofpin", "locate/results")
_CLICKED_POSE_ERROR = (3.0, 6.0)  # metres and degrees
StoredArea = list[Any]  # a CRS, then west, south, east and north


def stored_area(box: QgsRectangle, crs: QgsCoordinateReferenceSystem) -> StoredArea:
    code = crs.authid()
    return [code if code.startswith("EPSG:") else f"WKT:{full_wkt(crs)}", *extent_of(box)]


def area_of(stored: StoredArea) -> QgsReferencedRectangle:
    crs, *sides = stored
    return QgsReferencedRectangle(QgsRectangle(*sides), QgsCoordinateReferenceSystem(crs))


@dataclass
class Corrections:
    """What the analyst has said about one photo.

    Attributes:
        pose: longitude, latitude and heading.
        area: in place of the ground around the camera.
        points, size: clicks in a photo of that size, each with its longitude and latitude.
    """

    view: str = ""
    pose: list[float] = field(default_factory=list)
    area: StoredArea = field(default_factory=list)
    points: list[list[float]] = field(default_factory=list)
    size: list[int] = field(default_factory=list)


@dataclass
class Workspace:
    """
    Attributes:
        imagery, footprints, results_layer: layer ids.
        sources: the photos and folders that were opened.
        area: where to search for photos that have no position.
        views: the view that the analyst last set for each camera.
        is_placed: whether all the photos have been placed.
    """

    imagery: str = ""
    footprints: str = ""
    id_field: str = ""
    results: Path | None = None
    results_layer: str = ""
    sources: list[Path] = field(default_factory=list)
    photo: Path | None = None
    area: StoredArea = field(default_factory=list)
    views: dict[str, str] = field(default_factory=dict)
    is_placed: bool = False
    corrections: dict[Path, Corrections] = field(default_factory=lambda: defaultdict(Corrections))

    def corrected(self, photo: PhotoInfo) -> PhotoInfo:
        """With the view and the pose that the analyst has set."""
        own = self.corrections.get(Path(photo.path), Corrections())
        if view := own.view or self.views.get(_camera_key(photo)):
            photo = replace(photo, view=View(view), is_view_known=True)
        if own.pose:
            longitude, latitude, heading = own.pose
            camera = replace(photo.camera, position=(longitude, latitude), heading=heading)
            photo = replace(photo, camera=replace(camera, error=_CLICKED_POSE_ERROR))
        return photo

    def corrected_photos(self) -> set[Path]:
        """Those that the analyst has said are not where their tags would have them placed."""
        return {
            photo
            for photo, own in self.corrections.items()
            if own.pose or own.area or own.view == View.GROUND.value
        }

    def set_view(self, photo: PhotoInfo, view: View) -> None:
        self.corrections[Path(photo.path)].view = self.views[_camera_key(photo)] = view.value

    def read(self, project: QgsProject) -> None:
        def path(stored: str) -> Path | None:
            return Path(project.readPath(stored)).resolve() if stored else None

        saved = json.loads(project.readEntry(*_ENTRY)[0] or "{}")
        saved = saved if saved.get("version") == _VERSION else {}
        blank = Workspace()
        for name in _PLAIN:
            setattr(self, name, saved.get(name, getattr(blank, name)))
        self.sources = list(filter(None, map(path, saved.get("sources", []))))
        self.photo = path(saved.get("photo", ""))
        self.corrections = blank.corrections
        for photo, corrections in saved.get("corrections", {}).items():
            self.corrections[path(photo) or Path()] = Corrections(**corrections)
        # Save As mends a layer's path, but an entry's only while the dock is there to do it.
        layer = project.mapLayer(self.results_layer)
        is_shown = layer is not None and layer.isValid()
        self.results = file_of(layer) if is_shown else path(project.readEntry(*_RESULTS_ENTRY)[0])

    def write(self, project: QgsProject) -> None:
        """Call it as the project is being saved, when it is known what paths are relative to."""

        def stored(path: Path | None) -> str:
            return project.writePath(path.as_posix()) if path else ""

        made = {photo: one for photo, one in self.corrections.items() if one != Corrections()}
        saved = {
            "version": _VERSION,
            **{name: getattr(self, name) for name in _PLAIN},
            "sources": list(map(stored, self.sources)),
            "photo": stored(self.photo),
            "corrections": {stored(photo): asdict(one) for photo, one in made.items()},
        }
        project.writeEntry(*_ENTRY, json.dumps(saved))
        project.writeEntry(*_RESULTS_ENTRY, stored(self.results))


_PLAIN = ("imagery", "footprints", "id_field", "results_layer", "area", "views", "is_placed")


def _camera_key(photo: PhotoInfo) -> str:
    """Photos of one size and lens in one folder are taken to be of one camera."""
    return f"{Path(photo.path).parent.name} {sorted(photo.size)} {photo.camera.focal or 0:.2f}"
