"""The real uv, installing a tiny package from a folder or from an index on this computer."""

import functools
import hashlib
import http.server
import threading
import zipfile
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from qgis.core import QgsNetworkAccessManager, QgsSettings
from uv import find_uv_bin

from roofpin.gis.install import installer, uv
from roofpin.gis.install.plan import InstallPlan
from roofpin.gis.interpreter import INSTALLED_INTERPRETER
from roofpin.gis.settings import INTERPRETER

# What torch does on a Windows without that runtime.
NEEDS_VISUAL_CPP = """
import os, sys
if not os.path.exists(os.path.join(sys.exec_prefix, "Library", "bin", "msvcp140.dll")):
    print("Microsoft Visual C++ Redistributable is not installed, this may lead to the DLL load")
    raise OSError('[WinError 126] The specified module could not be found. Error loading "c10.dll"')
"""


@pytest.fixture(scope="session")
def wheels(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheels") / "tekerlek ler İ"
    folder.mkdir()
    tag = uv.WHEELS[uv.this_platform()][0]
    with zipfile.ZipFile(folder / f"uv-{uv.VERSION}-py3-none-{tag}.whl", "w") as wheel:
        wheel.write(find_uv_bin(), f"uv-{uv.VERSION}.data/scripts/{Path(find_uv_bin()).name}")
    for name, version in (("tile", "1.0"), ("tile", "2.0"), ("torch", "2.10.0")):
        with zipfile.ZipFile(folder / f"{name}-{version}-py3-none-any.whl", "w") as wheel:
            wheel.writestr(f"{name}.py", f"print({version!r})")
            wheel.writestr(f"slow_{name}.py", "import time; time.sleep(600)")
            wheel.writestr(f"windows_{name}.py", NEEDS_VISUAL_CPP)
            info = f"{name}-{version}.dist-info"
            metadata = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}"
            wheel.writestr(f"{info}/METADATA", metadata)
            wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true")
            wheel.writestr(f"{info}/RECORD", "")
    return folder


@pytest.fixture
def home(tmp_path, monkeypatch):
    folder = tmp_path / "Profil İslahiye (yeni)" / "engine"
    monkeypatch.setattr(installer, "engine_folder", lambda: folder)
    monkeypatch.delenv("ROOFPIN_PYTHON")
    yield folder
    INSTALLED_INTERPRETER.set("")
    INTERPRETER.set("")


@pytest.fixture
def plan(wheels, home, tmp_path, monkeypatch):
    digest = hashlib.sha256(next(wheels.glob("uv-*")).read_bytes()).hexdigest()
    monkeypatch.setitem(uv.WHEELS, uv.this_platform(), (uv.WHEELS[uv.this_platform()][0], digest))
    (tmp_path / "requirements.txt").write_text("tile")
    return InstallPlan(False, str(wheels), tmp_path / "requirements.txt", ("tile",))


class _Proxy(http.server.SimpleHTTPRequestHandler):
    """Answers every plain request itself, as an index of the wheels, and refuses to tunnel."""

    def translate_path(self, path):
        name = urlsplit(path).path.rpartition("/")[2]
        return super().translate_path(f"/{name}")

    def log_request(self, code, size=None):
        self.server.requests.append((self.path, self.headers["Proxy-Authorization"]))

    def log_error(self, *_):
        pass


@pytest.fixture
def proxy(wheels):
    """QGIS's proxy for the test; yields the requests that it gets."""
    handler = functools.partial(_Proxy, directory=wheels)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        server.requests = []
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        host, port = server.server_address
        chosen = {"Enabled": True, "Type": "HttpProxy", "Host": host, "Port": port}
        for key, value in {**chosen, "User": "ayşe", "Password": "p@ss word"}.items():
            QgsSettings().setValue(f"proxy/proxy{key}", value)
        yield server.requests
        QgsSettings().remove("proxy")
        QgsNetworkAccessManager.instance().setupDefaultProxyAndCache()
        server.shutdown()
