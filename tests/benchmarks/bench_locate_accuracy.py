"""Locate on the real photos, with default settings: the scorer's tables, the outlines' vertices,
and how often a drone photo is taken for one of another place."""

import json
import statistics
import subprocess
import sys
from collections import defaultdict

from qgis.core import QgsVectorLayer

from support.data import DATA, ROOT
from support.locate import shape_of
from support.processing import run, start_qgis

SETS = "posed", "locate"
RESULTS = ROOT / "build" / "bench"


def photos_of(place):
    photos = defaultdict(list)
    for query in json.loads((place / "queries.json").read_text()):
        photos[place / query["photo"]].append(query)
    return photos


def first_candidates(photo, queries, place, output):
    clicks = ";".join("{},{}".format(*query["click"]) for query in queries)
    output.unlink(missing_ok=True)
    run("locate", PHOTO=photo, CLICKS=clicks, IMAGERY=place / "reference.tif", OUTPUT=output)
    return list(QgsVectorLayer(str(output)).getFeatures("rp_rank = 1"))


def site(place):
    """The ul14 places are overlapping crops of a few campuses, so none is wrong for another."""
    return "ul14" if place.name.startswith("ul14") else place.name


def true_view(queries):
    return "ground" if queries[0]["view"] == "ground" else "drone"


def main():
    places = [path.parent for name in SETS for path in sorted((DATA / name).glob("*/queries.json"))]
    if not places:
        print(f"Skipped: no real data at {DATA}; set ROOFPIN_DATA.")
        return
    start_qgis()
    photos = [(place, *entry) for place in places for entry in photos_of(place).items()]
    aerial = [entry for entry in photos if true_view(entry[2]) == "drone"]
    vertices, views, unmatched, misplaced = [], [], [], []
    for place in places:
        for photo, queries in photos_of(place).items():
            output = RESULTS / place.parent.name / place.name / f"{photo.stem}.gpkg"
            firsts = first_candidates(photo, queries, place, output)
            vertices += [len(shape_of(f.geometry()).exterior.coords) - 1 for f in firsts]
            views.append({f["rp_view"] for f in firsts} == {true_view(queries)})
            if true_view(queries) == "drone":
                unmatched.append(any(f["rp_verdict"] == "no confident match" for f in firsts))
        if any(home == place for home, *_ in aerial):
            strangers = [entry for entry in aerial if site(entry[0]) != site(place)]
            for _ in range(2):
                _, photo, queries = strangers[7 * len(misplaced) % len(strangers)]
                firsts = first_candidates(photo, queries[:1], place, RESULTS / "wrong.gpkg")
                misplaced.append(any(f["rp_verdict"] == "found" for f in firsts))
    for name in SETS:
        print(f"\n{name}", flush=True)
        scorer = [sys.executable, DATA / "locate" / "score.py"]
        subprocess.run([*scorer, RESULTS / name, "--places", DATA / name], check=True)
    print(f"\nmedian vertices of a first candidate: {statistics.median(vertices):g}")
    for text, flags in {
        "photos whose view was told rightly": views,
        "drone photos of the right place called no match": unmatched,
        "drone photos of a wrong place called found": misplaced,
    }.items():
        print(f"{text}: {sum(flags)} of {len(flags)}")


if __name__ == "__main__":
    main()
