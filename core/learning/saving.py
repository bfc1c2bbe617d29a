"""Writing torch's files."""

from pathlib import Path

import torch

from ..api.files import staged


def save_tensors(content: object, path: Path) -> None:
    """Whole or not at all."""
    # Through a stream, because torch cannot open every name on Windows.
    with staged(path, failures=(RuntimeError,)) as draft, draft.open("wb") as stream:
        torch.save(content, stream)
