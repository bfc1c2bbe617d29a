"""Write dist/roofpin.zip, the file that QGIS installs. The same sources give the same bytes."""

from __future__ import annotations

import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
CONTENTS = (
    "LICENSE",
    "README.md",
    "CHANGELOG.md",
    "metadata.txt",
    "requirements-engine.txt",
    "constraints-engine.txt",
    "requirements-library.txt",
    "__init__.py",
    "__main__.py",
    "plugin.py",
    "core/**/*.py",
    "core/**/*.txt",
    "gis/**/*.py",
    "ui/**/*.py",
    "resources/**/*.*",
)


def write_package(path: Path) -> Path:
    path.parent.mkdir(exist_ok=True)
    with zipfile.ZipFile(path, "w") as archive:
        for file in sorted(file for pattern in CONTENTS for file in ROOT.glob(pattern)):
            entry = zipfile.ZipInfo(f"roofpin/{file.relative_to(ROOT).as_posix()}")
            entry.external_attr = 0o100644 << 16
            archive.writestr(entry, file.read_bytes(), zipfile.ZIP_DEFLATED)
    return path


if __name__ == "__main__":
    print(write_package(ROOT / "dist" / "roofpin.zip"))
