import subprocess
import sys

import pytest

from roofpin.core.api.engine import Describe
from roofpin.core.api.errors import EngineError, EngineMissingError
from roofpin.gis.engine import ENGINE, Engine
from roofpin.gis.interpreter import engine_python
from support.data import ROOT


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


def test_an_interpreter_without_torch_is_named(monkeypatch, tmp_path):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path], check=True)
    monkeypatch.setenv("ROOFPIN_PYTHON", str(tmp_path / "bin" / "python"))
    with pytest.raises(EngineError, match=r"lacks a package .*torch"):
        Engine().call(Describe())
