"""Training in several processes, under torchrun."""

import contextlib
import os
from collections.abc import Iterator

import torch
from torch import distributed


@contextlib.contextmanager
def process_group() -> Iterator[None]:
    """Join the other processes, each on its own GPU if there are any."""
    on_gpu = torch.cuda.is_available()
    if on_gpu:
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    # Windows has no NCCL.
    distributed.init_process_group("nccl" if on_gpu and distributed.is_nccl_available() else "gloo")
    try:
        yield
    finally:
        distributed.destroy_process_group()


def rank_and_count() -> tuple[int, int]:
    """This process's number from 0, and how many there are."""
    if distributed.is_available() and distributed.is_initialized():
        return distributed.get_rank(), distributed.get_world_size()
    return 0, 1
