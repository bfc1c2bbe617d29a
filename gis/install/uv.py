"""Getting uv, the installer. Unlike pip it needs no Python, and QGIS's may be too old or bare."""
# ruff: noqa: E501

from __future__ import annotations

import hashlib
import io
import platform
import re
import sys
import zipfile
from pathlib import Path
from urllib.parse import urljoin

from qgis.core import QgsBlockingNetworkRequest, QgsFeedback
from qgis.PyQt.QtCore import QUrl
from qgis.PyQt.QtNetwork import QNetworkRequest

from ...core.api.errors import EngineError
from ..engine import check_cancelled
from ..interpreter import current_network

VERSION = "0.14.0"
# The end of each wheel's name, and its SHA-256. PyTorch has no builds for other platforms.
WHEELS = {
    "windows": (
        "win_amd64",
        "bf2aa77b0798ddc74520593c4a89f37deca603761eec08a792587a934f42ecb3",  # pragma: allowlist secret
    ),
    "macos": (
        "macosx_11_0_arm64",
        "facb765f1064d5831935155ff350e181a691aeb57671edac3df03e4fc19c43ee",  # pragma: allowlist secret
    ),
    "linux-x86_64": (
        "manylinux_2_17_x86_64",
        "db600d1278ae358b79cad74f956e1e147a9d234303dbf67c2749bb9f0446bb66",  # pragma: allowlist secret
    ),
    "linux-aarch64": (
        "manylinux_2_28_aarch64",
        "48006965143d897c13ea391911db5611305bddbfb87cd3703ee5ffe72515a471",  # pragma: allowlist secret
    ),
}
_DARWIN_OF_MACOS_12 = 21


def this_platform() -> str:
    # A QGIS for Intel may be running on Apple silicon or on Windows for Arm, so ask only on Linux.
    linux = f"{sys.platform}-{platform.machine()}"
    return {"win32": "windows", "darwin": "macos"}.get(sys.platform, linux)


def refuse_unsupported_computer() -> None:
    if this_platform() not in WHEELS:
        raise EngineError(
            f"PyTorch has no build for {this_platform()}; choose an existing interpreter instead."
        )
    if this_platform() != "macos":
        return
    # Ask the kernel: a QGIS for Intel is told that it runs on Intel, and on macOS 10.16.
    if platform.machine() != "arm64" and "ARM64" not in platform.version():
        raise EngineError("An Intel Mac cannot run the engine, as PyTorch needs Apple silicon.")
    if int(platform.release().partition(".")[0]) < _DARWIN_OF_MACOS_12:
        raise EngineError("The engine needs macOS 12 or later; update macOS.")


def fetch(source: str | Path, folder: Path, feedback: QgsFeedback) -> Path:
    """Unpack uv into `folder`, from a package index or from a folder of wheels."""
    tag, digest = WHEELS[this_platform()]
    name = rf"uv-{re.escape(VERSION)}-[\w.-]*{tag}\.whl"
    if isinstance(source, Path):
        found = [str(path) for path in source.iterdir() if re.fullmatch(name, path.name)]
    else:
        page = f"{source.rstrip('/')}/uv/"
        listing = _download(page, feedback).decode(errors="replace")
        found = [urljoin(page, link) for link in re.findall(f'href="([^"]*{name})', listing)]
    if not found:
        raise EngineError(f"The packages lack uv {VERSION} for {tag}; add its wheel to them.")
    wheel = (
        Path(found[0]).read_bytes() if isinstance(source, Path) else _download(found[0], feedback)
    )
    if hashlib.sha256(wheel).hexdigest() != digest:
        raise EngineError("The wheel of uv is damaged or not genuine; get it again.")
    program = folder / ("uv.exe" if sys.platform == "win32" else "uv")
    with zipfile.ZipFile(io.BytesIO(wheel)) as archive:
        program.write_bytes(archive.read(f"uv-{VERSION}.data/scripts/{program.name}"))
    program.chmod(0o700)
    return program


def _download(address: str, feedback: QgsFeedback) -> bytes:
    """Through QGIS, with its proxy and its certificates."""
    current_network()
    download, request = QgsBlockingNetworkRequest(), QNetworkRequest(QUrl(address))
    request.setRawHeader(b"Accept", b"text/html, */*;q=0.1")
    failure = download.get(request, True, feedback)
    check_cancelled(feedback)
    if failure != QgsBlockingNetworkRequest.ErrorCode.NoError:
        cause = re.sub(r"//[^/\s]*@", "//", download.errorMessage())  # without a mirror's password
        raise EngineError(
            f"Nothing could be downloaded from {QUrl(address).host()} ({cause}); "
            "check the connection, and the proxy in Settings > Options > Network."
        )
    return download.reply().content().data()
