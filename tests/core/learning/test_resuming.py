import psutil
import pytest
import safetensors.torch
import torch

from roofpin.core.api.errors import InputError, OutputError
from roofpin.core.learning.processes import distributed, process_group
from roofpin.core.learning.resuming import TrainingState


def start(output, **settings):
    """A state, and its network after one more step."""
    network = torch.nn.Linear(2, 2)
    optimiser = torch.optim.Adam(network.parameters(), fused=True)
    state = TrainingState(output, settings, {"network": network, "optimiser": optimiser})
    network(torch.ones(2)).sum().backward()
    optimiser.step()
    state.step += 1
    return state, optimiser


def test_other_settings_are_named_and_the_state_stays(tmp_path):
    state, _ = start(tmp_path / "model", steps=10, seed=0)
    state.save()
    before = state.path.read_bytes()
    with pytest.raises(InputError, match=r"^model.resume .* other settings \(steps\); repeat"):
        start(tmp_path / "model", steps=20, seed=0)
    assert state.path.read_bytes() == before
    assert start(tmp_path / "model", steps=10, seed=0)[0].step == 2


def test_a_run_that_made_no_step_leaves_nothing_to_refuse(tmp_path):
    TrainingState(tmp_path / "model", {}, {}).save()
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "write",
    [
        lambda path: safetensors.torch.save_file({"usual": torch.ones(2)}, path, {"step": "3"}),
        lambda path: torch.save({"state_dict": {}, "roofpin": {"version": 1, "run": []}}, path),
        lambda path: path.write_bytes(b"PK"),
    ],
    ids=["the first release's offsets", "the first release's locator", "cut short"],
)
def test_any_other_file_is_refused_and_stays(tmp_path, write):
    write(path := tmp_path / "model.resume")
    before = path.read_bytes()
    with pytest.raises(InputError, match="damaged, or from another version of RoofPin; finish"):
        start(tmp_path / "model")
    assert path.read_bytes() == before


def test_a_resumed_file_is_neither_mapped_nor_open_as_windows_could_not_replace_it(tmp_path):
    start(tmp_path / "model")[0].save()
    state, optimiser = start(tmp_path / "model")
    assert [moments["step"] for moments in optimiser.state.values()] == [2, 2]
    process = psutil.Process()
    assert str(state.path) not in [one.path for one in process.memory_maps() + process.open_files()]


def test_an_output_that_cannot_be_written_is_refused_before_the_work(tmp_path):
    (tmp_path / "model").touch(0o444)
    with pytest.raises(OutputError, match="read-only"):
        TrainingState(tmp_path / "model", {}, {})


@pytest.mark.parametrize(("has_nccl", "backend"), [(True, "nccl"), (False, "gloo")])
def test_gpus_work_together_also_where_there_is_no_nccl(monkeypatch, has_nccl, backend):
    joined = []
    monkeypatch.setenv("LOCAL_RANK", "0")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "set_device", lambda _: None)
    monkeypatch.setattr(distributed, "is_nccl_available", lambda: has_nccl)
    monkeypatch.setattr(distributed, "init_process_group", joined.append)
    monkeypatch.setattr(distributed, "destroy_process_group", joined.clear)
    with process_group():
        assert joined == [backend]
    assert not joined
