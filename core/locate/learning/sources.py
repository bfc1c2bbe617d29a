"""Opening whichever source of examples a folder holds."""

from pathlib import Path

from ...api.errors import InputError
from ...api.locate import View
from ...api.locate_learning import MANIFEST
from .cvogl import Cvogl
from .examples import Source
from .folder import Folder


def open_source(folder: str, view: View, split: str, photo_side: int = 256) -> Source:
    """`photo_side` is that of simulated photos."""
    root = Path(folder).absolute()
    source: Source
    if (root / MANIFEST).is_file():
        source = Folder(root, view, split, photo_side)
    elif cvogl := [place for place in (root, root.parent) if (place / "CVOGL").is_dir()]:
        source = Cvogl(cvogl[0], view, split)
    else:
        raise InputError(f"{root} holds neither {MANIFEST} nor CVOGL; choose a folder that does.")
    if not len(source):
        raise InputError(
            f"There are no {view.value} examples in the split '{split}'; add more, "
            "or choose the other view."
        )
    return source
