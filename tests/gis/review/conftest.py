import shutil

import numpy as np
import pytest

from support.processing import run
from support.review import open_review


@pytest.fixture(scope="session")
def aligned(sample, tmp_path_factory):
    output = tmp_path_factory.mktemp("aligned") / "result.gpkg"
    run("align", INPUT=sample.footprints, IMAGERY=sample.imagery, OUTPUT=output)
    return output


@pytest.fixture
def reviewing(sample):
    """Opens reviews, and closes them after the test."""
    opened = []

    def start(result, imagery=sample.imagery):
        opened.append(open_review(result, imagery))
        return opened[-1]

    yield start
    for review in opened:
        review.close()
        review.layer.rollBack()


@pytest.fixture
def review(reviewing, aligned, tmp_path):
    """Its rows are the town's buildings, in order."""
    return reviewing(shutil.copy(aligned, tmp_path))


@pytest.fixture(scope="session")
def terrace(sample):
    rows = sample.town.rows
    return np.flatnonzero(rows == np.bincount(rows).argmax())


@pytest.fixture(scope="session")
def house(sample):
    rows = sample.town.rows
    return int(np.flatnonzero(np.bincount(rows)[rows] == 1)[40])
