"""A small synthetic town of which some roofs have no footprint."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import shapely

from roofpin.core.geometry import iou
from roofpin.scripts.town import Town, make_town, write_footprints

_EVERY = 6


@dataclass(frozen=True, repr=False)
class PartlyMapped:
    town: Town
    imagery: Path
    footprints: Path
    mapped: np.ndarray
    unmapped: np.ndarray


def write_partly_mapped(folder, blocks=(2, 2)):
    town = make_town(blocks=blocks)
    is_mapped = np.arange(len(town.roofs)) % _EVERY > 0
    footprints = write_footprints(folder / "footprints.gpkg", town.roofs[is_mapped])
    imagery = town.write_image(folder / "imagery.tif")
    return PartlyMapped(town, imagery, footprints, town.roofs[is_mapped], town.roofs[~is_mapped])


def best_ious(roofs, proposals):
    """For each of the roofs."""
    return iou(np.array(roofs)[:, None], np.array(proposals, object)[None]).max(axis=1, initial=0)


def overlap(first, second):
    return shapely.union_all(first).intersection(shapely.union_all(second)).area
