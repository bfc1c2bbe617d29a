"""QGIS's feedback objects as the pipeline's reporter."""

from __future__ import annotations

from qgis.core import QgsFeedback, QgsProcessingFeedback

from ..core.pipeline.work import Reporter


class _ProgressReporter(Reporter):
    def __init__(self, feedback: QgsFeedback) -> None:
        self._feedback = feedback

    def is_cancelled(self) -> bool:
        return self._feedback.isCanceled()

    def show_progress(self, share: float) -> None:
        self._feedback.setProgress(100 * share)


class _ProcessingReporter(_ProgressReporter):
    def show_stage(self, text: str) -> None:
        self._feedback.setProgressText(text)

    def inform(self, text: str) -> None:
        self._feedback.pushInfo(text)

    def warn(self, text: str) -> None:
        self._feedback.pushWarning(text)


def reporter_for(feedback: QgsFeedback | None) -> Reporter:
    if isinstance(feedback, QgsProcessingFeedback):
        return _ProcessingReporter(feedback)
    return Reporter() if feedback is None else _ProgressReporter(feedback)
