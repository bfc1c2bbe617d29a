"""Building the engine's environment. It is put to use only once it has proved to work."""

from __future__ import annotations

import contextlib
import errno
import secrets
import shutil
import subprocess  # nosec B404
import sys
from pathlib import Path

from qgis.core import QgsProcessingFeedback
from qgis.PyQt.QtCore import QLockFile

from ...core.api.errors import EngineError
from ..crashes import fault_of_the_system
from ..engine import ENGINE, check_cancelled, log
from ..interpreter import INSTALLED_INTERPRETER, osgeo4w_root, start_program
from ..settings import INTERPRETER, profile_folder
from . import uv
from .plan import LOCK, InstallPlan

_POLL_SECONDS = 0.2
_GIGABYTE = 1e9
_VISUAL_CPP_RUNTIME = ("msvcp140*.dll", "vcruntime140*.dll", "concrt140.dll", "vcomp140.dll")


def engine_folder() -> Path:
    return profile_folder() / "engine"


def install(plan: InstallPlan, feedback: QgsProcessingFeedback) -> Path:
    """The new environment's interpreter. On failure or Cancel, the one in use stays in use."""
    uv.refuse_unsupported_computer()
    home = engine_folder()
    lock = QLockFile(str(home / "lock"))
    lock.setStaleLockTime(0)  # it is stale only once its process has gone
    try:
        home.mkdir(parents=True, exist_ok=True)
        if not lock.tryLock() and lock.error() == QLockFile.LockError.LockFailedError:
            raise EngineError("The engine is already being installed; wait for that to finish.")
        _remove_unused_environments(home)
        python = _Build(plan, home, feedback).run()
        INSTALLED_INTERPRETER.set(str(python))
        INTERPRETER.set("")
        ENGINE.stop()
        # After a failure the downloads stay, so that the next attempt goes on from there.
        shutil.rmtree(home / "downloads", ignore_errors=True)
        return python
    except OSError as error:
        cure = "make room there" if error.errno == errno.ENOSPC else "make that folder writable"
        raise EngineError(
            f"The engine could not be installed in {home} ({error.strerror}); "
            f"{cure}, or choose an existing interpreter."
        ) from error
    finally:
        if lock.isLocked():
            _remove_unused_environments(home)
            lock.unlock()


def _remove_unused_environments(home: Path) -> None:
    used = [Path(setting.get()) for setting in (INSTALLED_INTERPRETER, INTERPRETER)]
    for environment in home.glob("env-*"):
        if not any(environment in python.parents for python in used):
            shutil.rmtree(environment, ignore_errors=True)


class _Build:
    def __init__(self, plan: InstallPlan, home: Path, feedback: QgsProcessingFeedback) -> None:
        self._plan, self._home, self._feedback = plan, home, feedback
        self._source = plan.source
        self._output = ""  # of the latest step
        self._free = shutil.disk_usage(home).free
        self._expected = plan.gigabytes_on_disk * _GIGABYTE
        self._variables = {
            "UV_CACHE_DIR": str(home / "downloads"),
            "UV_PYTHON_INSTALL_DIR": str(home / "python"),
            "UV_NO_CONFIG": "1",
            "UV_SYSTEM_CERTS": "1",  # as QGIS does, for networks that inspect TLS
            "UV_HTTP_TIMEOUT": "120",
            "NO_COLOR": "1",
        }

    def run(self) -> Path:
        downloads = self._home / "downloads"
        if self._free < self._expected and not downloads.exists():
            raise EngineError(
                f"The engine needs {self._plan.gigabytes_on_disk:g} GB in {self._home}, which has "
                f"{self._free / _GIGABYTE:.1f} GB free; make room there."
            )
        self._feedback.setProgressText("Getting the installer")
        downloads.mkdir(exist_ok=True)
        program = str(uv.fetch(self._source, downloads, self._feedback))
        # Built where it will stay, since an environment cannot be moved. Nothing here uses
        # `tempfile`, which on Windows retries for ever in a folder that it may not write.
        environment = self._home / f"env-{secrets.token_hex(4)}"
        python = environment / ("Scripts/python.exe" if sys.platform == "win32" else "bin/python")
        venv = [program, "venv", "--no-project", "--python", self._plan.python, str(environment)]
        self._step("Preparing Python", [*venv, *self._python_options()])
        self._install_packages([program, "pip", "install", "--python", str(python)])
        check = [str(python), "-I", "-c", f"import {', '.join(self._plan.modules)}"]
        try:
            self._step("Checking", check)
        except EngineError:
            if not _copy_visual_cpp_runtime(environment):
                raise
            self._step("Checking", check)
        return python

    def _python_options(self) -> list[str]:
        if self._plan.packages:
            return ["--no-python-downloads"]
        # Elsewhere the first Python on the path is QGIS's own, which runs only inside QGIS.
        return [] if sys.platform == "linux" else ["--managed-python"]

    def _install_packages(self, command: list[str]) -> None:
        source = self._source
        command += ["--only-binary", ":all:", "--requirements", str(self._plan.requirements)]
        if isinstance(source, Path):  # whose wheels have settled the versions already
            command += ["--no-index", "--find-links", source.as_uri()]
        else:
            self._variables["UV_DEFAULT_INDEX"] = source  # not an argument: it may hold a password
            command += ["--constraints", str(LOCK)]
        if self._plan.packages:
            self._step("Installing packages", command)
            return
        backend = self._plan.torch_backend()
        try:
            self._step("Installing packages", [*command, "--torch-backend", backend])
        except EngineError:
            if "pytorch.org" not in self._output:
                raise
            self._expected = InstallPlan(cuda=True).gigabytes_on_disk * _GIGABYTE
            self._step("pytorch.org is blocked; installing from PyPI", command)
            # PyPI has CUDA only for Linux, and not for older cards.
            if backend == "cu126" or (backend != "cpu" and sys.platform != "linux"):
                self._feedback.pushWarning(
                    "download.pytorch.org could not be reached, and PyPI's PyTorch may not use "
                    "this GPU; install again once it can be."
                )

    def _step(self, title: str, command: list[str]) -> None:
        self._feedback.setProgressText(title)
        with (self._home / "downloads" / "output.txt").open("w+b") as output:
            streams = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
            try:
                process = start_program(command, self._variables, cwd=self._home, **streams)
            except OSError as error:
                raise EngineError(
                    f"{command[0]} cannot be started ({error.strerror}); allow programs in that "
                    "folder to run, or choose an existing interpreter."
                ) from error
            with process:
                try:
                    while process.poll() is None:
                        check_cancelled(self._feedback)
                        self._report_progress()
                        with contextlib.suppress(subprocess.TimeoutExpired):
                            process.wait(_POLL_SECONDS)
                finally:
                    process.kill()
            output.seek(0)
            self._output = output.read().decode(errors="replace").strip()
        log(f"{title}\n{self._output}")
        if process.returncode:
            raise fault_of_the_system(self._output, process.returncode) or EngineError(
                f"{title} failed ({_cause(self._output)}); the RoofPin log has the details."
            )

    def _report_progress(self) -> None:
        """uv draws its progress only on a terminal, so the filling of the disk stands in for it."""
        share = (self._free - shutil.disk_usage(self._home).free) / self._expected
        self._feedback.setProgress(max(self._feedback.progress(), min(100 * share, 97)))


def _copy_visual_cpp_runtime(environment: Path) -> bool:
    """From OSGeo4W, which does not install it for the system, to where torch looks for it."""
    root = osgeo4w_root()
    if not root:
        return False
    libraries = [path for name in _VISUAL_CPP_RUNTIME for path in Path(root, "bin").glob(name)]
    folder = environment / "Library" / "bin"
    folder.mkdir(parents=True)
    for library in libraries:
        shutil.copy(library, folder)
    return bool(libraries)


def _cause(output: str) -> str:
    """The last of uv's or Python's messages, which is the root of the others."""
    message = output.split("\nhint:")[0].strip()
    for marker in ("Caused by:", "cause:", "╰─▶", "error:"):
        if marker in message:
            return " ".join(message.rpartition(marker)[2].split())[:240].rstrip(".")
    return message.rpartition("\n")[2] or "it was stopped"
