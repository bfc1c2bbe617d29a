"""Locate on generated views whose recorded pose is off by 10 m and 20 degrees."""

import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np

from roofpin.scripts.locate_views import Shot, central_roof, render, write_photo
from support.locate import clicks, iou, make_scene
from support.processing import start_qgis

HOUSES = 12
SPOILED, CLICKED = (10, 20), (2, 4)


def main(folder):
    start_qgis()
    scene, rows = make_scene(folder, seed=7, blocks=(3, 4)), defaultdict(list)
    footprints = {"FOOTPRINTS": scene.footprints}
    for number in range(HOUSES):
        roof = central_roof(scene.town, number)
        drone = Shot.from_the_air(roof, 77 * number, (-90, -60, -40)[number % 3])
        street = Shot.from_the_street(roof, panorama=number % 2 == 1)
        cases = {
            drone: [("drone", SPOILED, {}), ("drone", None, {})],
            street: [
                ("street, with footprints", SPOILED, footprints),
                ("street", SPOILED, {}),
                ("street, with footprints", CLICKED, footprints),
                ("street", CLICKED, {}),
            ],
        }
        for shot, trials in cases.items():
            pixels = render(scene.town, shot)
            for name, errors, options in trials:
                recorded = errors and shot.spoiled(*errors, number)
                photo = write_photo(folder / "photo.jpg", pixels, recorded)
                features = scene.locate(PHOTO=photo, CLICKS=clicks(shot.click_on(roof)), **options)
                rows[name, errors].append([iou(feature, roof) for feature in features] or [0])
    print("| View | Pose error | Right first | Right among three | Mean IoU of the first |")
    print("| --- | --- | --- | --- | --- |")
    for (name, errors), results in rows.items():
        first, best = np.array([(found[0], max(found)) for found in results]).T
        counts = f"{(first > 0.5).sum()} of {HOUSES} | {(best > 0.5).sum()} of {HOUSES}"
        error = "{} m, {}°".format(*errors) if errors else "no tags"
        print(f"| {name} | {error} | {counts} | {first.mean():.2f} |")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        main(Path(name))
