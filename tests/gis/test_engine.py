import os
import shlex
import signal
import subprocess
import sys
import threading

import numpy as np
import psutil
import pytest
from qgis.core import QgsFeedback, QgsProcessingException

from roofpin.core.api import wire
from roofpin.core.api.engine import Describe
from roofpin.core.api.errors import (
    CancelledError,
    EngineError,
    EngineMissingError,
)
from roofpin.core.api.review import FitPrior
from roofpin.gis import engine as client
from roofpin.gis.engine import ENGINE, Engine
from roofpin.gis.interpreter import engine_python
from support.data import ROOT
from support.locate import Listener
from support.scenes import align

PYTHON = shlex.quote(os.environ.get("ROOFPIN_PYTHON", sys.executable))
# An engine whose "GPU" passes the probe and then fails every request.
FAILING_GPU = """
import os, runpy, sys, torch

def get_device_name(device):
    raise RuntimeError("CUDA error: an illegal memory access was encountered")

ones = torch.ones
torch.ones = lambda *size, device=None, **more: ones(*size, **more)
torch.cuda.is_available = lambda: os.environ.get("CUDA_VISIBLE_DEVICES") != "-1"
torch.cuda.get_device_name = get_device_name
runpy.run_path(sys.argv[-1], run_name="__main__")
"""


@pytest.fixture
def engine_behind(monkeypatch, tmp_path):
    """Makes an engine whose interpreter is a shell script."""
    engine = Engine()

    def make(script):
        (tmp_path / "python").write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / "python").chmod(0o755)
        monkeypatch.setenv("ROOFPIN_PYTHON", str(tmp_path / "python"))
        return engine

    yield make
    engine.stop()


def test_the_engine_stays_warm():
    description, pid = ENGINE.call(Describe()), ENGINE.pid
    assert description.python.startswith(str(engine_python()))
    assert ENGINE.call(Describe()) == description
    assert ENGINE.pid == pid


def test_the_engine_ends_when_its_input_closes():
    command = [engine_python(), "-I", ROOT / "core" / "engine" / "launch.py"]
    assert subprocess.run(command, stdin=subprocess.DEVNULL, timeout=120).returncode == 0


def test_a_missing_interpreter_is_named(monkeypatch, tmp_path):
    monkeypatch.setenv("ROOFPIN_PYTHON", str(tmp_path / "python"))
    with pytest.raises(EngineMissingError, match="was not found at"):
        Engine().call(Describe())


def test_an_interpreter_without_the_packages_is_named(monkeypatch, tmp_path):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path], check=True)
    monkeypatch.setenv("ROOFPIN_PYTHON", str(tmp_path / "bin" / "python"))
    with pytest.raises(EngineError, match=r"lacks a package .*numpy"):
        Engine().call(Describe())


def test_an_interpreter_that_prints_first_works(engine_behind):
    banner = r"echo Loading module python; seq 30000; printf 'no end \377'"
    assert engine_behind(f'{banner}; {PYTHON} "$@"').call(Describe()).packages["torch"]


def test_an_interpreter_that_never_starts_is_named(engine_behind, monkeypatch):
    monkeypatch.setattr(client, "_START_SECONDS", 0.3)
    with pytest.raises(EngineError, match="python did not start the engine"):
        engine_behind("printf 'Accept the licence? '; read answer").call(Describe())


def test_cancel_does_not_wait_for_an_engine_that_takes_no_requests(engine_behind):
    feedback, larger_than_a_pipe = QgsFeedback(), FitPrior(np.zeros((10**5, 2)), np.ones(10**5))
    threading.Timer(0.2, feedback.cancel).start()
    with pytest.raises(CancelledError):
        engine_behind("exec sleep 600").call(larger_than_a_pipe, feedback)


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ("echo 'No such module: python' >&2; exit 1", r"unexpectedly \(No such module: python\)"),
        ("kill -SEGV $$", r"unexpectedly \(exit code -11\)"),
        ("echo 'Microsoft Visual C++ Redistributable is not installed'; exit 1", "vc_redist"),
        ("echo 'OSError: [WinError 1114] Error loading c10.dll' >&2; exit 1", "vc_redist"),
    ],
)
def test_a_crash_is_named_and_not_blamed_on_memory(engine_behind, script, message):
    with pytest.raises(EngineError, match=message) as failure:
        engine_behind(script).call(Describe())
    assert "memory" not in str(failure.value)


@pytest.mark.parametrize(
    "script",
    [
        f'ulimit -v 100000; exec {PYTHON} "$@"',
        f'ulimit -v 400000; exec {PYTHON} "$@"',
        "echo '  what():  std::bad_alloc' >&2; kill -ABRT $$",
        "echo 'OSError: [WinError 1455] Error loading cudnn64_9.dll' >&2; exit 1",
    ],
    ids=["loading NumPy", "loading torch", "in C++", "on Windows"],
)
def test_an_engine_that_dies_for_lack_of_memory_says_so(engine_behind, script):
    with pytest.raises(EngineError, match="ran out of memory"):
        engine_behind(script).call(Describe())


def test_a_crash_under_a_memory_limit_names_the_limit(engine_behind):
    engine = engine_behind(f'ulimit -v {64 << 20}; exec {PYTHON} "$@"')
    engine.start()._started.wait()
    os.kill(engine.pid, signal.SIGSTOP)
    call = engine.submit(Describe())
    for sent in (signal.SIGABRT, signal.SIGCONT):
        os.kill(engine.pid, sent)
    assert "ran out of memory; raise its limit of 65536 MB" in str(call.future.exception())


@pytest.mark.parametrize("step", ["_encode", "_decode"])
def test_lack_of_memory_in_qgis_is_called_that(sample, tmp_path, monkeypatch, step):
    ENGINE.stop()
    monkeypatch.setattr(wire, step, lambda *_: np.empty(2**50))
    with pytest.raises(QgsProcessingException, match=r"^RoofPin ran out of memory"):
        align(tmp_path, sample.footprints, sample.imagery)


def test_a_gpu_that_fails_restarts_the_engine_and_at_last_stays_unused(engine_behind):
    engine, engines = engine_behind(f'exec {PYTHON} -c {shlex.quote(FAILING_GPU)} "$@"'), []
    for warnings in (1, 1, 0, 0):
        listener = Listener()
        assert engine.call(Describe(), listener).device == "CPU"
        assert listener.heard.count("The GPU failed (CUDA error: an illegal memory") == warnings
        engines.append(psutil.Process(engine.pid))
    assert engines[0] != engines[1] != engines[2] == engines[3]
    assert not psutil.wait_procs(engines[:2], timeout=30)[1]
