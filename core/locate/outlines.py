"""The SAM stage: from leads to outlines on the imagery, each with its own verdict."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import shapely

from ..api.imagery import Patch
from ..api.locate import Doubt, Lead, Leads, Models, Outline
from ..engine.job import Job
from ..geometry import iou
from ..imagery import GroundImage, own_grid
from ..roofs.closeup import Sketch
from ..roofs.roof_map import RoofHead, shipped_head
from ..roofs.tracing import Tracer
from ..vision.pictures import box_of
from ..vision.segmenters import load_segmenter
from .proposals import Proposal, propose
from .verdicts import doubt_about

_OTHER_EXTENT = 0.3  # the score of a place's second-best outline, as a share of its best's
_SAME = 0.55  # outlines that overlap more than this are one candidate
_DEFAULT_BOX = 0.2  # of the window, when nothing tells the object's size
_DOUBTED = 0.5  # what is left of the score of a first outline that fails its own checks


def draw_outlines(
    leads: Leads, patches: Sequence[Patch], models: Models, count: int, job: Job
) -> list[Outline]:
    """At most `count`, best first. A place may give several, such as a pitch and its stadium."""
    network = load_segmenter(models, job)
    head = shipped_head() if leads.roof_weights is None else RoofHead(leads.roof_weights)
    tracer = network and Tracer(network, models.features_folder, job, head)
    places = _by_place(leads.ranked, [own_grid(patch) for patch in patches])
    kept: list[Outline] = []
    for number, place in enumerate(places):
        job.progress(number / len(places), "Outlining")
        score = place[0][0].score
        if len(kept) >= count and score <= kept[count - 1].score:
            break
        for proposal in _proposals(place, tracer):
            if len(kept) >= count and score <= kept[count - 1].score:
                break
            shape = proposal.outline()
            if all(iou(shape, shapely.from_wkb(other.wkb)) < _SAME for other in kept):
                doubt = leads.doubt or (Doubt.RUNNER_UP if kept else doubt_about(proposal, leads))
                kept.append(Outline(shape.wkb, score, proposal.lead.point, doubt))
                kept.sort(key=lambda outline: -outline.score)
                score *= _OTHER_EXTENT
    is_doubted = bool(kept) and kept[0].doubt is not None and leads.doubt is None
    return [replace(one, score=one.score * (_DOUBTED if is_doubted else 1)) for one in kept[:count]]


def _by_place(
    leads: Sequence[Lead], images: Sequence[GroundImage]
) -> list[list[tuple[Lead, GroundImage]]]:
    """Leads of one score are one place, looked at in windows of several sizes."""
    places: dict[float, list[tuple[Lead, GroundImage]]] = {}
    for lead, image in zip(leads, images):
        if image.valid.any():
            places.setdefault(lead.score, []).append((lead, image))
    return list(places.values())


def _proposals(place: list[tuple[Lead, GroundImage]], tracer: Tracer | None) -> list[Proposal]:
    """The best first. A box stands in where there is no segmenter, or it finds nothing."""
    found = [one for lead, image in place for one in propose(lead, image, tracer)] if tracer else []
    return sorted(found, key=lambda proposal: -proposal.merit) or [_box(*place[0])]


def _box(lead: Lead, image: GroundImage) -> Proposal:
    point, reach = image.to_pixels(np.array(lead.point)), _DEFAULT_BOX * len(image.valid)
    surest = max(lead.silhouettes, key=lambda one: one.quality, default=None)
    ring = image.to_pixels(surest.ring) if surest else point + np.array([[-reach], [reach]])
    box = Sketch(shapely.box(*box_of(ring)), 0.0)
    return Proposal(lead, box, image, image.resolution, is_stand_in=True)
