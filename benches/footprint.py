"""Measures what `gpnd score` costs to start, and that it streams. Linux only; needs no packages.

Run `cargo build --release`, then `python3 benches/footprint.py`.
"""

import os
import random
import statistics
import struct
import subprocess
import tempfile
import time
from pathlib import Path

GPND = os.environ.get("GPND", Path(__file__).parent.parent / "target" / "release" / "gpnd")
SIDE = 32


def write_images(path: Path, count: int) -> Path:
    """An IDX file of noise."""
    generator = random.Random(count)
    with path.open("wb") as file:
        file.write(struct.pack(">4I", 0x803, count, SIDE, SIDE))
        for _ in range(count):
            file.write(generator.randbytes(SIDE * SIDE))
    return path


def run(*arguments: str | Path) -> tuple[float, float]:
    """Seconds and peak megabytes. Linux counts this script's own 12 MB as the least possible peak."""
    start = time.perf_counter()
    process = subprocess.Popen([GPND, *arguments, "--quiet"], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise SystemExit(f"gpnd {arguments} failed")
    return time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e6


def report(name: str, runs: list[tuple[float, float]]) -> None:
    seconds, megabytes = zip(*runs, strict=True)
    print(f"| {name} | {statistics.median(seconds):.4g} s | {max(megabytes):.0f} MB |", flush=True)


def main() -> None:
    print("| Command | Time | Peak memory |\n|---|---|---|")
    with tempfile.TemporaryDirectory() as name:
        model, data = Path(name, "model"), Path(name, "images")
        for count in [600_000, 60_000, 6_000]:
            report(f"`fit`, {count:,} images", [run("fit", write_images(data, count), "-o", model)])
        for count, repeats in [(1, 51), (50_000, 5), (500_000, 3)]:
            write_images(data, count)
            report(f"`score`, {count:,}", [run("score", model, data) for _ in range(repeats)])


if __name__ == "__main__":
    main()
