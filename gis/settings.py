"""What RoofPin remembers in the QGIS profile."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from qgis.core import QgsApplication, QgsSettings

PLUGIN_ROOT = Path(__file__).resolve().parents[1]


@dataclass(frozen=True)
class Setting:
    key: str

    def get(self) -> str:
        return str(QgsSettings().value(f"roofpin/{self.key}", "", type=str))

    def set(self, value: str) -> None:
        QgsSettings().setValue(f"roofpin/{self.key}", value)


INTERPRETER = Setting("interpreter")


def profile_folder() -> Path:
    return Path(QgsApplication.qgisSettingsDirPath()) / "roofpin"
