"""Locate on the real photos, with default settings: the scorer's table, and both error rates."""

import json
import subprocess
import sys
from collections import defaultdict

from qgis.core import QgsVectorLayer

from support.data import DATA, ROOT
from support.processing import run, start_qgis

PLACES = DATA / "locate"
RESULTS = ROOT / "build" / "bench" / "locate"


def photos_of(place):
    photos = defaultdict(list)
    for query in json.loads((place / "queries.json").read_text()):
        photos[place / query["photo"]].append(query)
    return photos


def is_found(photo, queries, place, output):
    clicks = ";".join("{},{}".format(*query["click"]) for query in queries)
    output.unlink(missing_ok=True)
    run("locate", PHOTO=photo, CLICKS=clicks, IMAGERY=place / "reference.tif", OUTPUT=output)
    return any(f["rp_verdict"] == "found" for f in QgsVectorLayer(str(output)).getFeatures())


def site(place):
    """The ul14 places are overlapping crops of a few campuses, so none is wrong for another."""
    return "ul14" if place.name.startswith("ul14") else place.name


def main():
    places = sorted(listing.parent for listing in PLACES.glob("*/queries.json"))
    if not places:
        print(f"Skipped: no real data at {DATA}; set ROOFPIN_DATA.")
        return
    start_qgis()
    aerial = [
        (place, photo, queries)
        for place in places
        for photo, queries in photos_of(place).items()
        if queries[0]["view"] != "ground"
    ]
    right, wrong = [], []
    for place in places:
        for photo, queries in photos_of(place).items():
            found = is_found(photo, queries, place, RESULTS / place.name / f"{photo.stem}.gpkg")
            right += [found] * (queries[0]["view"] != "ground")
        if any(home == place for home, *_ in aerial):
            strangers = [entry for entry in aerial if site(entry[0]) != site(place)]
            for _ in range(2):
                _, photo, queries = strangers[7 * len(wrong) % len(strangers)]
                wrong.append(is_found(photo, queries[:1], place, RESULTS / "wrong.gpkg"))
    subprocess.run([sys.executable, PLACES / "score.py", RESULTS], check=True)
    print(f"drone photos of the right place called no match: {right.count(False)} of {len(right)}")
    print(f"drone photos of a wrong place called found: {sum(wrong)} of {len(wrong)}")


if __name__ == "__main__":
    main()
