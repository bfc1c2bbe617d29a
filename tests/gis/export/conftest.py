import itertools

import pytest
from qgis.core import QgsVectorLayer

from support.processing import run


@pytest.fixture
def align(sample, tmp_path):
    """Aligns a layer or a file, and opens the result."""
    numbers, opened = itertools.count(), []

    def aligned(footprints, **options):
        output = tmp_path / f"result{next(numbers)}.gpkg"
        run("align", INPUT=footprints, IMAGERY=sample.imagery, OUTPUT=output, **options)
        opened.append(QgsVectorLayer(str(output), "Result"))
        return opened[-1]

    yield aligned
    for layer in opened:
        layer.rollBack()
