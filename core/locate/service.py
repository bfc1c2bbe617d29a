"""Locate's requests. Everything costly is remembered, under a fingerprint of what it came from."""

from collections import OrderedDict

import torch

from ..api import locate as api
from ..api.errors import InputError
from ..api.imagery import Patch
from ..engine.job import Job
from ..imagery import own_grid
from ..vision.dino import load_encoder
from ..vision.memo import Memo, digest, file_stamp
from ..vision.segmenters import load_segmenter
from .editing import edit_outline
from .features import Overhead
from .leads import Locator
from .matching import match
from .outlines import draw_outlines
from .photos import Photo, read_photo
from .trogeo.locator import TroGeoLocator, load_network

_REMEMBERED = 3  # the photo in hand, the one before and the one after
_searches: OrderedDict[str, api.PhotoSearch] = OrderedDict()
_locators, _overheads = Memo(_REMEMBERED), Memo(_REMEMBERED)


def make_locator(search: api.PhotoSearch, photo: Photo, job: Job) -> Locator:
    if search.models.method is api.Method.TROGEO:
        _refuse_blank(search.patch)
        return TroGeoLocator(search, photo, job)
    return match(search, photo, overhead_for(search, job), job)


def overhead_for(search: api.PhotoSearch, job: Job) -> Overhead:
    patch = search.patch
    _refuse_blank(patch)
    encoder = load_encoder(search.models.features_folder, job)
    return _overheads.get((digest(patch), encoder), lambda: Overhead(own_grid(patch), encoder))


def _refuse_blank(patch: Patch) -> None:
    if not patch.pixels[..., 3].any():
        raise InputError("The imagery has no pixels in the search area; choose another area.")


def _locator(key: str, search: api.PhotoSearch, job: Job) -> Locator:
    return _locators.get(
        (key, job.device), lambda: make_locator(search, read_photo(search.photo), job)
    )


@torch.inference_mode()
def load_models(request: api.LoadModels, job: Job) -> None:
    models = request.models
    if models.method is api.Method.TROGEO:
        load_network(models.checkpoint, job)
    else:
        load_encoder(models.features_folder, job)
    load_segmenter(models, job)


@torch.inference_mode()
def prepare(request: api.Prepare, job: Job) -> str:
    search = request.search
    load_models(api.LoadModels(search.models), job)  # a bad file is refused before any long work
    files = [search.photo, search.models.checkpoint]
    key = digest(search, [file_stamp(path) for path in files if path])
    _locator(key, search, job)
    _searches.pop(key, None)
    _searches[key] = search
    if len(_searches) > _REMEMBERED:
        _searches.popitem(last=False)
    return key


@torch.inference_mode()
def click(request: api.Click, job: Job) -> api.Leads | None:
    if (search := _searches.get(request.key)) is None:
        return None
    return _locator(request.key, search, job).leads(request.click, request.count, job)


@torch.inference_mode()
def outline(request: api.DrawOutlines, job: Job) -> list[api.Outline]:
    return draw_outlines(request.leads, request.patches, request.models, request.count, job)


@torch.inference_mode()
def edit(request: api.EditOutline, job: Job) -> bytes:
    network = load_segmenter(request.models, job)
    return edit_outline(request.wkb, request.point, request.add, request.patch, network, job)


HANDLERS = {
    api.LoadModels: load_models,
    api.Prepare: prepare,
    api.Click: click,
    api.DrawOutlines: outline,
    api.EditOutline: edit,
}
