"""Running the algorithms as Processing does."""

from osgeo import gdal
from qgis.core import QgsApplication, QgsProcessingContext, QgsProcessingFeedback, QgsProject

from roofpin.gis.provider import Provider

gdal.UseExceptions()
_kept_alive = []


def start_qgis():
    """For benchmarks; tests get their application from pytest-qgis."""
    application = QgsApplication([], False)
    application.initQgis()
    _kept_alive.extend([application, Provider()])
    QgsApplication.processingRegistry().addProvider(_kept_alive[-1])


def run(name, feedback=None, **parameters):
    """The outputs of `roofpin:<name>`. Raises QgsProcessingException when it fails."""
    algorithm = QgsApplication.processingRegistry().createAlgorithmById(f"roofpin:{name}")
    context = QgsProcessingContext()
    context.setProject(QgsProject.instance())
    values = {k: str(v) if hasattr(v, "__fspath__") else v for k, v in parameters.items()}
    outputs, _ = algorithm.run(values, context, feedback or QgsProcessingFeedback(), {}, False)
    return outputs
