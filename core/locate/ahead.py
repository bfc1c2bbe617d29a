"""Preparing the next photo. In a queue of its own, it holds up no click and no Accept."""

from ..api.locate import PrepareAhead
from ..engine.job import Job, use_cores
from .service import prepare


def prepare_ahead(request: PrepareAhead, job: Job) -> str:
    use_cores(1)
    return prepare(request, job)


HANDLERS = {PrepareAhead: prepare_ahead}
