"""Noticing the requests to a tile service that fail."""

from __future__ import annotations

import contextlib
import enum
import re
from collections.abc import Iterator
from http import HTTPStatus

from qgis.core import Qgis, QgsApplication, QgsNetworkAccessManager, QgsNetworkReplyContent
from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtNetwork import QNetworkReply, QNetworkRequest

_PAGE_TYPES = ("text/", "html", "xml", "json")


class Failure(enum.Enum):
    ABSENT = "the server or the folder has no such tile"
    BROKEN = "no answer, an error, or a page in place of a picture"


@contextlib.contextmanager
def failed_requests() -> Iterator[list[Failure]]:
    """Collects what went wrong with each of this thread's requests, by the end of the block."""
    failures: list[Failure] = []
    answered: list[str] = []
    complaints: list[str] = []

    def note_reply(reply: QgsNetworkReplyContent) -> None:
        if failure := _failure_of(reply):
            failures.append(failure)
        else:
            answered.append(reply.request().url().toString())

    def note_message(text: str, _: str, level: Qgis.MessageLevel) -> None:
        if level == Qgis.MessageLevel.Warning:
            complaints.append(text)

    with contextlib.ExitStack() as listening:
        for signal, slot in (
            (QgsNetworkAccessManager.instance().finished[QgsNetworkReplyContent], note_reply),
            (QgsApplication.messageLog().messageReceived, note_message),
        ):
            signal.connect(slot, Qt.ConnectionType.DirectConnection)
            listening.callback(signal.disconnect, slot)
        yield failures
    # Of an answer that it cannot decode, QGIS tells only its log, in the user's language.
    log = " ".join(complaints)
    if log and any(re.search(rf"{re.escape(url)}(?!\w)", log) for url in answered):
        failures.append(Failure.BROKEN)


def _failure_of(reply: QgsNetworkReplyContent) -> Failure | None:
    status = reply.attribute(QNetworkRequest.Attribute.HttpStatusCodeAttribute)
    if reply.error() == QNetworkReply.NetworkError.ContentNotFoundError:
        return Failure.ABSENT
    if reply.error() != QNetworkReply.NetworkError.NoError:
        return Failure.BROKEN
    if status == HTTPStatus.NO_CONTENT:
        return Failure.ABSENT
    kind = bytes(reply.rawHeader(b"Content-Type")).decode("latin-1").lower()
    is_page = status == HTTPStatus.OK and any(word in kind for word in _PAGE_TYPES)
    return Failure.BROKEN if is_page else None
