"""Finding the engine's Python, and starting programs that must not inherit QGIS's."""

from __future__ import annotations

import os
import subprocess  # nosec B404
from pathlib import Path, PureWindowsPath
from typing import Any
from urllib.parse import quote

from qgis.core import QgsNetworkAccessManager
from qgis.PyQt.QtCore import QUrl
from qgis.PyQt.QtNetwork import QNetworkProxy

from ..core.api.errors import EngineMissingError
from .settings import INTERPRETER, Setting

INSTALLED_INTERPRETER = Setting("installed_interpreter")
_PROXY_SCHEMES = {
    QNetworkProxy.ProxyType.HttpProxy: "http",
    QNetworkProxy.ProxyType.HttpCachingProxy: "http",
    QNetworkProxy.ProxyType.Socks5Proxy: "socks5h",  # as in QGIS, the proxy looks names up
}
_CERTIFICATES = ("SSL_CERT_FILE", "SSL_CERT_DIR", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE")


def engine_python() -> Path:
    chosen = os.environ.get("ROOFPIN_PYTHON") or INTERPRETER.get() or INSTALLED_INTERPRETER.get()
    if not chosen or not Path(chosen).is_file():
        problem = f"was not found at {chosen}" if chosen else "is not installed yet"
        raise EngineMissingError(
            f"RoofPin's engine {problem}; install it from Plugins > RoofPin > Engine."
        )
    return Path(chosen)


def start_program(command: list[str], variables: dict[str, str], **streams: Any) -> Any:
    """Start a program with QGIS's proxy, but without its Python, its certificates or a console."""
    inherited = {name: value for name, value in os.environ.items() if not _is_for_qgis(name)}
    return subprocess.Popen(  # nosec B603
        command,
        env={**inherited, **_proxy_variables(), **variables},
        creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        **streams,
    )


def osgeo4w_root() -> str | None:
    """The folder of QGIS's installation on Windows."""
    return os.environ.get("OSGEO4W_ROOT")


def _is_for_qgis(variable: str) -> bool:
    """OSGeo4W's certificates would hide the system's, among which is a company's own."""
    if variable in _CERTIFICATES and (root := osgeo4w_root()):
        return PureWindowsPath(os.environ[variable]).is_relative_to(root)
    return variable.startswith("PYTHON")


def current_network() -> QgsNetworkAccessManager:
    """Left alone, a pooled thread keeps the proxy that was set when it first went online."""
    network = QgsNetworkAccessManager.instance()
    network.setupDefaultProxyAndCache()
    return network


def _proxy_variables() -> dict[str, str]:
    network = current_network()
    proxy = network.fallbackProxy()
    if proxy.type() not in _PROXY_SCHEMES:
        return {}
    login = f"{quote(proxy.user(), '')}:{quote(proxy.password(), '')}@" if proxy.user() else ""
    url = f"{_PROXY_SCHEMES[proxy.type()]}://{login}{proxy.hostName()}:{proxy.port()}"
    variables = {"http_proxy": url, "https_proxy": url}
    if exempt := [QUrl.fromUserInput(prefix).host() for prefix in network.noProxyList()]:
        variables["no_proxy"] = ",".join(exempt)
    return {**variables, **{name.upper(): value for name, value in variables.items()}}
