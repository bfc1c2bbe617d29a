import subprocess
import sys

import pytest
import torch

from roofpin.core.api.engine import Describe
from roofpin.core.api.errors import EngineError, EngineMissingError
from roofpin.core.engine.job import Job, run_within_memory
from roofpin.gis.engine import ENGINE, Engine
from support.data import ROOT


def test_the_engine_stays_warm():
    description, pid = ENGINE.call(Describe()), ENGINE.pid
    assert description.packages["torch"] == torch.__version__.split("+")[0]
    assert ENGINE.call(Describe()) == description
    assert ENGINE.pid == pid


def test_the_engine_ends_when_its_input_closes():
    command = [sys.executable, "-I", ROOT / "core" / "engine" / "launch.py"]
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


def test_out_of_memory_is_retried_smaller_and_then_on_the_cpu():
    attempts = []

    def work(job):
        attempts.append((job.device.type, job.batch_size(64)))
        if job.device.type == "cuda":
            raise torch.OutOfMemoryError
        return "done"

    assert run_within_memory(work, Job(torch.device("cuda"))) == "done"
    assert attempts == [("cuda", 64), ("cuda", 8), ("cpu", 8)]
