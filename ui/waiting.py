"""Long work that must stay on the main thread, as editing a layer must."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from qgis.core import QgsFeedback
from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtWidgets import QProgressDialog, QWidget

_UNNOTICED_MS = 400  # work that is shorter shows no dialog


@contextlib.contextmanager
def modal_progress(title: str, parent: QWidget) -> Iterator[QgsFeedback]:
    """QGIS goes on drawing whenever progress is reported, but takes no input other than Cancel."""
    feedback, dialog = QgsFeedback(), QProgressDialog(title, "Cancel", 0, 100, parent)
    dialog.setWindowTitle("RoofPin")
    dialog.setWindowModality(Qt.WindowModality.ApplicationModal)
    dialog.setMinimumDuration(_UNNOTICED_MS)
    dialog.setAutoReset(False)
    dialog.canceled.connect(feedback.cancel)
    feedback.progressChanged.connect(lambda percent: dialog.setValue(int(percent)))
    dialog.setValue(0)  # which starts its clock
    try:
        yield feedback
    finally:
        was_shown = dialog.isVisible()
        dialog.reset()
        dialog.deleteLater()
        if was_shown:  # it had taken the keys
            parent.activateWindow()
