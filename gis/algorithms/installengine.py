"""`roofpin:installengine`."""

from __future__ import annotations

from qgis.core import (
    QgsProcessingContext,
    QgsProcessingFeedback,
    QgsProcessingOutputString,
    QgsProcessingParameterString,
)

from ..install.installer import install
from ..install.plan import InstallPlan, has_nvidia_gpu
from .base import Algorithm, Parameters, choice

_BUILDS = ("auto", "cpu", "cuda")


class InstallEngineAlgorithm(Algorithm):
    """Installs PyTorch and the engine's other packages into an environment of their own in this
    QGIS profile. QGIS's own Python is not touched.

    The build "auto" is CUDA where there is an NVIDIA GPU. Without a connection to PyPI, give the
    address of a mirror or a folder of wheels.
    """

    key, title = "installengine", "Install the engine"

    def initAlgorithm(self, configuration: Parameters | None = None) -> None:
        self.addParameter(choice("BUILD", "Build", _BUILDS))
        self.add_advanced(
            QgsProcessingParameterString("PACKAGES", "Index or folder of wheels", optional=True)
        )
        self.addOutput(QgsProcessingOutputString("PYTHON", "The engine's interpreter"))

    def execute(
        self, parameters: Parameters, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> Parameters:
        build = self.parameterAsEnumString(parameters, "BUILD", context)
        cuda = has_nvidia_gpu() if build == "auto" else build == "cuda"
        plan = InstallPlan(cuda, self.parameterAsString(parameters, "PACKAGES", context))
        feedback.pushInfo(plan.describe_size())
        return {"PYTHON": str(install(plan, feedback))}
