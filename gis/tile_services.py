"""Noticing the requests to a tile service that fail."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from qgis.core import QgsNetworkAccessManager, QgsNetworkReplyContent
from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtNetwork import QNetworkReply, QNetworkRequest


@contextlib.contextmanager
def failed_requests() -> Iterator[list[int | None]]:
    """Collects the HTTP status of each of this thread's requests that fails; None for no answer."""
    statuses = []

    def note(reply: QgsNetworkReplyContent) -> None:
        if reply.error() != QNetworkReply.NetworkError.NoError:
            statuses.append(
                reply.attribute(QNetworkRequest.Attribute.HttpStatusCodeAttribute) or None
            )

    finished = QgsNetworkAccessManager.instance().finished[QgsNetworkReplyContent]
    finished.connect(note, Qt.ConnectionType.DirectConnection)
    try:
        yield statuses
    finally:
        finished.disconnect(note)
