"""Windows, macOS and NVIDIA's cards, as far as their behaviour can be acted out here."""

import errno
import platform
import socket
import subprocess
from dataclasses import replace
from types import SimpleNamespace

import pytest
from qgis.core import QgsProcessingFeedback, QgsSettings

from roofpin.core.api.errors import EngineError
from roofpin.gis.install import uv
from roofpin.gis.install.installer import install
from roofpin.gis.install.plan import InstallPlan
from roofpin.gis.interpreter import current_network, engine_python, start_program

ON_INTEL, ON_APPLE = "root:xnu-8020~1/RELEASE_X86_64", "root:xnu-8020~1/RELEASE_ARM64_T6000"


@pytest.fixture
def mac(monkeypatch):
    def become(machine, kernel, darwin):
        monkeypatch.setattr(uv, "sys", SimpleNamespace(platform="darwin"))
        for name, value in (("machine", machine), ("version", kernel), ("release", darwin)):
            monkeypatch.setattr(platform, name, lambda value=value: value)

    return become


@pytest.mark.parametrize(
    ("computer", "refusal"),
    [
        (("x86_64", ON_INTEL, "23.6.0"), "An Intel Mac cannot run the engine"),
        (("arm64", ON_APPLE, "20.6.0"), "needs macOS 12 or later"),
    ],
)
def test_a_mac_that_cannot_run_it_is_told_before_any_download(plan, home, mac, computer, refusal):
    mac(*computer)
    with pytest.raises(EngineError, match=refusal):
        install(plan, QgsProcessingFeedback())
    assert not home.exists()


def test_a_qgis_for_intel_on_apple_silicon_gets_apples_installer(plan, mac):
    mac("x86_64", ON_APPLE, "21.6.0")
    with pytest.raises(EngineError, match=r"lack uv .* for macosx_11_0_arm64"):
        install(plan, QgsProcessingFeedback())


@pytest.mark.parametrize(
    ("answer", "build"),
    [
        ("echo 6.1", "cu126"),  # a GTX 1080
        ("echo 7.0", "cu126"),
        ("echo 7.5", "cu128"),
        ("echo 6.1; echo 12.0", "cu128"),
        ("echo 'Field \"compute_cap\" is not a valid field to query.'; exit 2", "cu128"),
    ],
)
def test_a_card_gets_a_build_that_has_its_kernels(tmp_path, monkeypatch, answer, build):
    (tmp_path / "nvidia-smi").write_text(f"#!/bin/sh\n{answer}\n")
    (tmp_path / "nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert InstallPlan(cuda=True).torch_backend() == build
    assert InstallPlan(cuda=False).torch_backend() == "cpu"


def test_osgeo4ws_certificates_are_not_passed_on_but_the_users_own_are(monkeypatch):
    monkeypatch.setenv("OSGEO4W_ROOT", r"C:\PROGRA~1\QGIS34~1.1")
    monkeypatch.setenv("SSL_CERT_FILE", r"C:\PROGRA~1\QGIS34~1.1\bin\curl-ca-bundle.crt")
    monkeypatch.setenv("SSL_CERT_DIR", "c:/progra~1/qgis34~1.1/apps/openssl/certs")
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", r"C:\Company\root.pem")
    inherited = start_program(["env"], {}, stdout=subprocess.PIPE, text=True).communicate()[0]
    assert "\nSSL_CERT_FILE=" not in inherited
    assert "\nSSL_CERT_DIR=" not in inherited
    assert r"REQUESTS_CA_BUNDLE=C:\Company\root.pem" in inherited


def test_osgeo4ws_runtime_serves_where_the_system_has_none(plan, tmp_path, monkeypatch):
    (tmp_path / "bin").mkdir()
    for name in ("msvcp140.dll", "vcruntime140_1.dll", "zlib.dll"):
        (tmp_path / "bin" / name).touch()
    monkeypatch.setenv("OSGEO4W_ROOT", str(tmp_path))
    assert not list(install(plan, QgsProcessingFeedback()).parents[1].rglob("*.dll"))
    python = install(replace(plan, modules=("windows_tile",)), QgsProcessingFeedback())
    copied = {path.name for path in python.parents[1].rglob("*.dll")}
    assert copied == {"msvcp140.dll", "vcruntime140_1.dll"}


def test_without_any_runtime_torchs_hint_is_given(plan):
    with pytest.raises(EngineError, match=r"Visual C\+\+ Redistributable from https://aka.ms"):
        install(replace(plan, modules=("windows_tile",)), QgsProcessingFeedback())


def test_a_folder_that_only_seems_writable_is_refused_at_once(plan, home, monkeypatch):
    """On Windows `os.access` ignores access lists, so only writing tells."""

    def refuse(path, *_, **__):
        raise PermissionError(errno.EACCES, "Access is denied", str(path))

    monkeypatch.setattr("pathlib.Path.write_bytes", refuse)
    with pytest.raises(EngineError, match=r"\(Access is denied\); make that folder writable"):
        install(plan, QgsProcessingFeedback())


def test_the_environment_is_not_its_owners_alone(plan, home):
    python = install(plan, QgsProcessingFeedback())
    assert python.parents[1].stat().st_mode == home.stat().st_mode


def test_a_program_that_may_not_run_is_not_blamed_on_the_disk(plan, monkeypatch):
    monkeypatch.setattr("pathlib.Path.chmod", lambda *_: None)
    with pytest.raises(EngineError, match=r"uv cannot be started \(Permission denied\); allow"):
        install(plan, QgsProcessingFeedback())


def test_models_are_downloaded_through_a_socks_proxy(tmp_path):
    """The proxy notes the host that is asked for, and hangs up."""
    with socket.create_server(("127.0.0.1", 0)) as proxy:
        proxy.settimeout(60)
        chosen = {"Enabled": True, "Type": "Socks5Proxy", "Host": "127.0.0.1"}
        for key, value in {**chosen, "Port": proxy.getsockname()[1]}.items():
            QgsSettings().setValue(f"proxy/proxy{key}", value)
        fetch = "import huggingface_hub as hub; hub.get_session().get('https://hub.invalid')"
        try:
            client = start_program([engine_python(), "-c", fetch], {}, stderr=subprocess.DEVNULL)
        finally:
            QgsSettings().remove("proxy")
            current_network()
        with client, proxy.accept()[0] as connection:
            connection.recv(99)
            connection.sendall(b"\5\0")  # no login is needed
            assert b"hub.invalid" in connection.recv(99)
