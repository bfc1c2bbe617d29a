"""Checkpoints that cannot be used are refused in one sentence."""

import os

import torch

from roofpin.core.api.locate import View
from roofpin.core.locate.trogeo.checkpoint import write_checkpoint
from roofpin.core.locate.trogeo.network import TroGeo
from support.locate import cut_short
from support.locate_files import TINY, write_random_checkpoint


def test_trogeo_never_runs_without_trained_weights(refuses, tmp_path):
    refuses("needs a checkpoint for drone photos", METHOD="trogeo")
    write_checkpoint(tmp_path / "new.pth", TroGeo(TINY), View.DRONE)
    refuses("has not been trained", CHECKPOINT=tmp_path / "new.pth")


def test_a_truncated_checkpoint(refuses, tmp_path):
    half = cut_short(write_random_checkpoint(tmp_path / "whole.pth"), tmp_path / "half.pth")
    refuses("half.pth is cut short, or is not a TROGeo checkpoint", CHECKPOINT=half)
    refuses("half.pth is cut short, or is not a SAM", SEGMENTER="sam", SAM_CHECKPOINT=half)


def test_the_wrong_kind_of_checkpoint(refuses, tmp_path):
    trogeo = write_random_checkpoint(tmp_path / "trogeo.pth", view=View.GROUND)
    torch.save({"image_encoder.pos_embed": torch.zeros(1, 2, 2, 8)}, tmp_path / "sam.pth")
    refuses("sam.pth is not a TROGeo checkpoint", CHECKPOINT=tmp_path / "sam.pth")
    refuses("trogeo.pth is not a SAM checkpoint", SEGMENTER="sam", SAM_CHECKPOINT=trogeo)
    refuses("not trained for drone photos", CHECKPOINT=trogeo)
    refuses("SAM 2 takes a folder", SAM_CHECKPOINT=trogeo)
    refuses("does not hold a complete SAM 2.1 tiny", SAM_CHECKPOINT=tmp_path)


def test_code_in_a_checkpoint_is_not_run(refuses, tmp_path):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    torch.save({"state_dict": MakesAFolder()}, tmp_path / "code.pth")
    refuses("is not a TROGeo checkpoint", CHECKPOINT=tmp_path / "code.pth")
