"""The pretrained models that RoofPin downloads, and where they are kept."""

from __future__ import annotations

import os
from dataclasses import dataclass
from pathlib import Path

MODEL_FILES = ("config.json", "model.safetensors")


def user_cache() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"))


def hub_cache() -> Path:
    """Hugging Face's own cache, so that its other users and RoofPin share their downloads."""
    home = Path(os.environ.get("HF_HOME", user_cache() / "huggingface"))
    return Path(os.environ.get("HF_HUB_CACHE", home / "hub")).expanduser()


@dataclass(frozen=True)
class HubModel:
    name: str
    repository: str
    revision: str
    megabytes: int

    def folder(self, chosen: str = "") -> Path:
        """The folder that the user has `chosen`, else the one that the download goes to."""
        entry = "models--" + self.repository.replace("/", "--")
        return Path(chosen) if chosen else hub_cache() / entry / "snapshots" / self.revision

    def is_present(self, chosen: str = "") -> bool:
        return all((self.folder(chosen) / name).is_file() for name in MODEL_FILES)


DINOV2 = HubModel(
    "DINOv2 small",
    "facebook/dinov2-small",
    "ed25f3a31f01632728cabb09d1542f84ab7b0056",  # pragma: allowlist secret
    88,
)
SAM2 = HubModel(
    "SAM 2.1 tiny",
    "facebook/sam2.1-hiera-tiny",
    "de431c4043854a71d8101e17995dfe596bf101a5",  # pragma: allowlist secret
    156,
)
