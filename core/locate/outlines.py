"""The SAM stage: from leads to outlines on the imagery, each with its own verdict."""

from collections.abc import Sequence
from typing import NamedTuple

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
from .proposals import Proposal, propose, propose_quickly, ranked
from .verdicts import doubt_about

_OTHER_EXTENT = 0.3  # the score of a place's second-best outline, as a share of its best's
_SAME = 0.55  # outlines that overlap more than this are one candidate
_DEFAULT_BOX = 0.2  # of the window, when nothing tells the object's size
_DOUBTED = 0.5  # what is left of the score of a first outline that fails its own checks


class _Choice(NamedTuple):
    proposal: Proposal
    score: float
    rivals: list[Proposal]  # all that were made for the same place


def draw_outlines(
    leads: Leads, patches: Sequence[Patch], models: Models, count: int, job: Job
) -> list[Outline]:
    """At most `count`, best first. A place may give several, such as a pitch and its stadium."""
    network = load_segmenter(models, job)
    head = shipped_head() if leads.roof_weights is None else RoofHead(leads.roof_weights)
    tracer = Tracer(network, models.features_folder, job, head) if network else None
    places = _by_place(leads.ranked, [own_grid(patch) for patch in patches])
    kept: list[_Choice] = []

    def has_room(score: float) -> bool:
        return len(kept) < count or score > kept[count - 1].score

    for number, place in enumerate(places):
        job.progress(number / len(places), "Outlining")
        score = place[0][0].score
        proposals = _proposals(place, tracer, not kept) if has_room(score) else []
        for proposal in proposals:
            if kept and proposal.is_backdrop:
                continue
            if has_room(score) and all(iou(proposal.shape, k.proposal.shape) < _SAME for k in kept):
                kept.append(_Choice(proposal, score, proposals))
                kept.sort(key=lambda choice: -choice.score)
                score *= _OTHER_EXTENT
    if not kept:
        return []
    doubt = leads.doubt or doubt_about(kept[0].proposal, kept[0].rivals, leads)
    trust = _DOUBTED if doubt and not leads.doubt else 1.0
    doubts = [doubt, *[leads.doubt or Doubt.RUNNER_UP] * (count - 1)]
    return [
        Outline(
            choice.proposal.outline().wkb, trust * choice.score, choice.proposal.lead.point, its
        )
        for choice, its in zip(kept, doubts)
    ]


def _by_place(
    leads: Sequence[Lead], images: Sequence[GroundImage]
) -> list[list[tuple[Lead, GroundImage]]]:
    """Each place with its closer looks, less the windows that have no imagery."""
    places: list[list[tuple[Lead, GroundImage]]] = []
    for lead, image in zip(leads, images):
        if not lead.is_closer_look:
            places.append([])
        if image.valid.any():
            places[-1].append((lead, image))
    return [place for place in places if place]


def _proposals(
    place: list[tuple[Lead, GroundImage]], tracer: Tracer | None, is_likeliest: bool
) -> list[Proposal]:
    """The best first. A box stands in where there is no segmenter, or it finds nothing."""
    if tracer is None:
        found = []
    elif is_likeliest:
        found = [one for lead, image in place for one in propose(lead, image, tracer)]
    else:
        found = propose_quickly(*place[-1], tracer)
    return ranked(found) or [_box(*place[-1])]


def _box(lead: Lead, image: GroundImage) -> Proposal:
    point, reach = image.to_pixels(np.array(lead.point)), _DEFAULT_BOX * len(image.valid)
    surest = max(lead.silhouettes, key=lambda one: one.quality, default=None)
    ring = image.to_pixels(surest.ring) if surest else point + np.array([[-reach], [reach]])
    box = Sketch(shapely.box(*box_of(ring)), 0.0)
    return Proposal(lead, box, image, image.resolution, is_stand_in=True)
