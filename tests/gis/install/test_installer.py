import base64
import shutil
import subprocess
import threading
from dataclasses import replace
from types import SimpleNamespace

import psutil
import pytest
from qgis.core import QgsProcessingException, QgsProcessingFeedback
from qgis.PyQt.QtCore import QLockFile

from roofpin.core.api.errors import CancelledError, EngineError, EngineMissingError
from roofpin.gis.algorithms import installengine
from roofpin.gis.install import installer, uv
from roofpin.gis.install import plan as plans
from roofpin.gis.interpreter import engine_python
from roofpin.gis.settings import INTERPRETER
from support.locate import Listener
from support.processing import run

INDEX = "http://index.invalid/simple"  # only the test's proxy answers for it


def install(plan, feedback=None):
    return installer.install(plan, feedback or QgsProcessingFeedback())


def environments(home):
    return list(home.glob("env-*"))


def test_it_installs_offline_into_an_environment_of_its_own(plan, home):
    with pytest.raises(EngineMissingError, match="not installed yet"):
        engine_python()
    INTERPRETER.set("/an/earlier/choice")
    python = install(plan)
    assert engine_python() == python
    probe = "import tile, importlib.util as u; print(tile.__file__, u.find_spec('numpy'))"
    found = subprocess.check_output([python, "-I", "-c", probe], text=True)
    assert found.startswith(f"2.0\n{home}")
    assert found.endswith("tile.py None\n")
    assert list(home.iterdir()) == [python.parents[1]]


def test_a_folder_of_wheels_decides_the_version_of_python(tmp_path):
    (tmp_path / "torch-2.9.1-cp312-cp312-win_amd64.whl").touch()
    assert plans.InstallPlan(False, str(tmp_path)).python == "3.12"
    assert plans.InstallPlan(False).python.startswith(">=3.11")


def test_installing_again_replaces_the_environment(plan, home):
    first, second = install(plan), install(plan)
    assert first != second
    assert environments(home) == [second.parents[1]]


def test_a_failure_leaves_the_working_engine_in_use(plan, home):
    working = install(plan)
    with pytest.raises(EngineError, match=r"Checking failed \(ModuleNotFoundError.*'slate'\)"):
        install(replace(plan, modules=("slate",)))
    plan.requirements.write_text("slate")
    with pytest.raises(EngineError, match=r"^Installing packages failed \([^\n]*slate"):
        install(plan)
    assert engine_python() == working
    assert environments(home) == [working.parents[1]]


def test_cancel_ends_the_work_and_leaves_no_environment(plan, home):
    class CancelsTheCheck(QgsProcessingFeedback):
        def setProgressText(self, text):
            if text == "Checking":
                threading.Timer(0.3, self.cancel).start()

    with pytest.raises(CancelledError):
        install(replace(plan, modules=("slow_tile",)), CancelsTheCheck())
    assert not environments(home)
    assert not [p for p in psutil.Process().children() if "import slow_tile" in p.cmdline()]
    with pytest.raises(EngineMissingError):
        engine_python()


def test_every_download_goes_through_the_proxy_of_qgis(plan, proxy):
    install(replace(plan, packages=INDEX))
    login = "Basic " + base64.b64encode("ayşe:p@ss word".encode()).decode()
    assert proxy[0][0] == f"{INDEX}/uv/"
    assert (f"{INDEX}/tile/", login) in proxy


def test_where_pytorch_org_is_blocked_the_index_serves(plan, proxy, wheels, monkeypatch):
    monkeypatch.setattr(plans, "PYPI", INDEX)
    monkeypatch.setenv("UV_HTTP_RETRIES", "0")
    plan.requirements.write_text("torch")
    listener = Listener()
    install(replace(plan, packages="", modules=("torch",)), listener)
    assert "GPU" not in listener.heard
    asked = [address for address, _ in proxy]
    assert asked.index("download.pytorch.org:443") < asked.index(f"{INDEX}/torch/")


@pytest.mark.parametrize(("capability", "build"), [("6.1", "cu126"), ("8.6", "cu128")])
def test_a_gpu_that_pypis_build_may_not_serve_is_named(plan, proxy, monkeypatch, capability, build):
    monkeypatch.setattr(plans, "PYPI", INDEX)
    monkeypatch.setattr(plans, "_compute_capabilities", lambda: [float(capability)])
    monkeypatch.setenv("UV_HTTP_RETRIES", "0")
    plan.requirements.write_text("torch")
    listener = Listener()
    install(replace(plan, cuda=True, packages="", modules=("torch",)), listener)
    assert ("may not use this GPU" in listener.heard) == (build == "cu126")


def test_an_index_gives_the_locked_versions_and_not_the_newest(plan, proxy, home, monkeypatch):
    home.mkdir(parents=True)
    monkeypatch.setattr(installer, "LOCK", home.with_name("lock.txt"))
    installer.LOCK.write_text("tile==1.0\nunwanted==1.0")
    python = install(replace(plan, packages=INDEX))
    assert subprocess.check_output([python, "-c", "import tile"], text=True) == "1.0\n"


def test_a_mirrors_password_is_not_shown(plan, proxy):
    with pytest.raises(EngineError, match="Nothing could be downloaded") as failure:
        uv._download("http://ayse:hunter2@index.invalid/absent", QgsProcessingFeedback())
    assert "hunter2" not in str(failure.value)


def test_a_wheel_of_uv_that_is_not_the_pinned_one_is_never_run(plan, home, monkeypatch):
    tag, _ = uv.WHEELS[uv.this_platform()]
    monkeypatch.setitem(uv.WHEELS, uv.this_platform(), (tag, "0" * 64))
    with pytest.raises(EngineError, match="not genuine"):
        install(plan)
    assert not list(home.rglob("uv*"))


def test_a_full_disk_is_named_beforehand(plan, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=2e8))
    with pytest.raises(EngineError, match=r"needs 1\.\d GB .* 0\.2 GB free"):
        install(plan)


def test_a_folder_that_cannot_be_made_is_named(plan, home):
    home.parent.write_text("a file in the way")
    with pytest.raises(EngineError, match="could not be installed in"):
        install(plan)


def test_two_installs_do_not_run_at_once(plan, home):
    (home / "env-under-way").mkdir(parents=True)
    other = QLockFile(str(home / "lock"))
    assert other.tryLock()
    with pytest.raises(EngineError, match="already being installed"):
        install(plan)
    assert environments(home)


def test_the_algorithm_installs_without_a_window(plan, monkeypatch, tmp_path):
    monkeypatch.setattr(
        installengine, "InstallPlan", lambda cuda, packages: replace(plan, packages=packages)
    )
    with pytest.raises(QgsProcessingException, match="is not a folder"):
        run("installengine", PACKAGES=tmp_path / "nowhere")
    with pytest.raises(QgsProcessingException, match="lack uv"):
        run("installengine", PACKAGES=tmp_path)
    assert run("installengine", PACKAGES=plan.packages)["PYTHON"] == str(engine_python())
