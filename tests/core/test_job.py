import torch

from roofpin.core.engine.job import Job, run_within_memory


def test_out_of_memory_is_retried_smaller_and_then_on_the_cpu():
    attempts = []

    def work(job):
        attempts.append((job.device.type, job.batch_size(64)))
        if job.device.type == "cuda":
            raise torch.OutOfMemoryError
        return "done"

    assert run_within_memory(work, Job(torch.device("cuda"))) == "done"
    assert attempts == [("cuda", 64), ("cuda", 8), ("cpu", 8)]
