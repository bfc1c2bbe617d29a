"""Align on Dask through the command, from files to file: scaling, memory and a second worker.

`SIZES=30000,300000` tries it on less.
"""

import contextlib
import os
import subprocess
import tempfile
import time
from pathlib import Path

import psutil
import pyogrio

from support.command import COMMAND
from support.data import ROOT
from support.mosaic import write_mosaic

SMALL, LARGE = map(int, os.environ.get("SIZES", "300000,3000000").split(","))


def run(buildings, workers):
    """Gives the seconds, and prints them with the peak memory of the largest process."""
    imagery, footprints = write_mosaic(ROOT / "build" / "bench" / "mosaic", buildings)
    with tempfile.TemporaryDirectory(dir=imagery.parent) as folder:
        output, peak = Path(folder) / "aligned.gpkg", 0
        arguments = ["align", footprints, imagery, output, "--workers", str(workers)]
        started = time.perf_counter()
        command = psutil.Popen([*COMMAND, *arguments], stdout=subprocess.DEVNULL)
        while command.poll() is None:
            with contextlib.suppress(psutil.Error, OSError):
                peak = max(peak, *map(peak_bytes, [command, *command.children(recursive=True)]))
            time.sleep(0.2)
        seconds = time.perf_counter() - started
        assert command.returncode == 0
        assert pyogrio.read_info(output)["features"] == buildings
    print(
        f"{buildings:>9,} buildings, {workers} worker(s): {seconds:6.1f} s, "
        f"{buildings / seconds / workers:,.0f} a second and worker, at most {peak / 1e9:.2f} GB",
        flush=True,
    )
    return seconds


def peak_bytes(process):
    """The kernel's own high-water mark, which no sampling can miss."""
    lines = Path(f"/proc/{process.pid}/status").read_text().splitlines()
    return 1024 * sum(int(line.split()[1]) for line in lines if line.startswith("VmHWM"))


if __name__ == "__main__":
    large, small, alone = run(LARGE, 2), run(SMALL, 2), run(SMALL, 1)
    print(f"Two workers are {alone / small:.2f} times as fast as one (target 1.7).")
    print(
        f"{LARGE / SMALL:g} times the buildings take {large / small:.1f} times as long (target 11)."
    )
