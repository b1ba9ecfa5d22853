"""Times every model through Rust, the command and Python, and races each format of rows, for docs/speed.md.

Linux only. It needs GNU time, `cargo build --release`, and `pip install "./crates/gpnd-python[test]"`.
The environment variable GPND names another program.
"""

import argparse
import logging
import os
import re
import shutil
import statistics
import subprocess
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import gpnd
import joblib
import numpy as np
import pandas as pd
import polars as pl
from photographs import GPND, MODEL, SCRATCH
from sklearn.ensemble import IsolationForest
from sklearn.neighbors import NearestNeighbors
from threadpoolctl import threadpool_limits

# Makes so many samples, to fit on or else new ones. It gives a path, and the same as Python's user has it.
Samples = Callable[[int, bool], tuple[Path, Any]]


def numbers(count: int, width: int, is_new: bool, smoothing: float = 1) -> Any:
    """Columns with eight common causes, which change slowly if the `smoothing` is low."""
    mixture, rng = np.random.default_rng(width).normal(size=(8, width)), np.random.default_rng([count, is_new])
    causes = pd.DataFrame(rng.normal(size=(count + 100, 8))).ewm(alpha=smoothing).mean().to_numpy()[100:]
    return pd.DataFrame(causes @ mixture + 0.2 * rng.normal(size=(count, width))).add_prefix("x")


def with_csv(frame: Any) -> tuple[Path, Any]:
    pl.from_pandas(frame).write_csv(path := Path(SCRATCH.name, "rows.csv"))
    return path, frame


def table(count: int, is_new: bool) -> tuple[Path, Any]:
    frame, rng = np.exp(numbers(count, 12, is_new) / 4).round(4), np.random.default_rng(count)
    frame = frame.mask(rng.random(frame.shape) < 0.02)
    return with_csv(frame.assign(shift=rng.choice(["early", "late", "night"], count), passes=rng.poisson(3, count)))


def half_empty(count: int, is_new: bool) -> tuple[Path, Any]:
    frame = numbers(count, 200, is_new).round(4)
    return with_csv(frame.mask(np.random.default_rng([1, is_new]).random(frame.shape) < 0.5))


def log(count: int, is_new: bool) -> tuple[Path, Any]:
    times = pd.date_range("2025" if is_new else "2024", periods=count, freq="min")
    return with_csv(numbers(count, 40, is_new, 0.05).round(3).assign(time=times))


def spots(count: int, is_new: bool) -> tuple[Path, Any]:
    rng = np.random.default_rng([count, is_new])
    y, x = np.indices((32, 32))[:, None] - rng.uniform(8, 24, (2, count, 1, 1))
    images = (200 * np.exp(-(x * x + y * y) / 20) + rng.uniform(0, 20, x.shape)).astype(np.uint8)
    np.save(path := Path(SCRATCH.name, "images.npy"), images)
    return path, images


def photographs(folder: Path, count: int, is_new: bool) -> tuple[Path, Any]:
    shutil.rmtree(chosen := Path(SCRATCH.name, "photographs"), ignore_errors=True)
    chosen.mkdir()
    return chosen, [shutil.copy(file, chosen) for file in sorted(folder.iterdir(), reverse=is_new)[:count]]


def seconds(work: Callable[[], object], at_least: float = 0.5) -> float:
    times: list[float] = []
    while not times or sum(times) < at_least:
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return statistics.median_low(times)


def interfaces(name: str, model: str, samples: Samples, usual: int) -> None:
    """It scores with the larger fit's model. GNU time measures the memory, since a child starts with our size."""
    takes_images, peak = model in ("autoencoder", "patches"), Path(SCRATCH.name, "peak")

    def row(work: str, count: int, path: Path, arguments: list[Any], in_python: Callable[[], object]) -> None:
        worker: list[Any] = ["cargo", "bench", "--quiet", "--bench", "interface_worker", "--", work, path]
        command = ["time", "-f", "%M", "-o", peak, GPND, *arguments, "--quiet"]
        times = [
            float(subprocess.check_output([*worker, model if work == "fit" else MODEL], cwd=Path(__file__).parent)),
            seconds(lambda: subprocess.run(command, stdout=subprocess.DEVNULL, check=True)),
            seconds(in_python),
        ]
        cells = " | ".join(f"{each:.3g} s" if each >= 0.9995 else f"{1000 * each:.3g} ms" for each in times)
        print(f"| {name} | {work} | {count:,} | {cells} | {int(peak.read_text()) * 1024 / 1e6:.0f} MB |", flush=True)

    for count in [usual, 10 * usual]:
        path, data = samples(count, False)
        fit = partial(gpnd.Detector.fit, data, model=model, progress=False)
        row("fit", count, path, ["fit", path, "-o", MODEL, "--model", model], fit)
    detector = gpnd.Detector.load(MODEL)
    detector.score(samples(1, True)[1])
    for work in ["score", "explain"]:
        options = ["--json" if takes_images else "--explain"] * (work == "explain")
        wanted = {"heat_maps" if takes_images else "reasons": work == "explain"}
        for count in [1, usual, 10 * usual]:
            path, data = samples(count, True)
            score = partial(detector.score, data, progress=False, **wanted)
            row(work, count, path, ["score", MODEL, path, *options], score)


def formats(rounds: int = 3) -> None:
    """The peers get a ready array in the type that they are faster with, and as many rows as our model holds."""
    normal, new = numbers(5000, 20, False), numbers(100_000, 20, True)
    detector, single = gpnd.Detector.fit(normal), new.astype(np.float32)
    files = {"CSV, 4 decimals": "short.csv", "CSV, 17 digits": "long.csv", "Parquet, `f64`": "f64.parquet"}
    paths = {name: Path(SCRATCH.name, file) for name, file in (files | {"Parquet, `f32`": "f32.parquet"}).items()}
    for frame, path in zip([new.round(4), new, new, single], paths.values(), strict=True):
        (frame.to_csv if path.suffix == ".csv" else frame.to_parquet)(path, index=False)
    ours: dict[str, Any] = {}
    for name, frame in {"`f64`": new, "`f32`": single}.items():
        ours |= {f"Array, {name}": np.ascontiguousarray(frame), f"pandas, {name}": frame}
        ours[f"Polars, {name}"] = pl.from_pandas(frame)
    work = {name: [partial(detector.score, data, progress=False)] for name, data in (ours | paths).items()}
    arrays = [[np.ascontiguousarray(rows, kind) for rows in (normal, new)] for kind in (np.float64, np.float32)]
    peers = {
        "Neighbours": [partial(NearestNeighbors(n_neighbors=16).fit(old).kneighbors, rows) for old, rows in arrays],
        "Forest": [partial(IsolationForest(random_state=0).fit(old).score_samples, rows) for old, rows in arrays],
    }
    counts, times = sorted({1, len(os.sched_getaffinity(0))}), []
    for threads in counts:
        os.environ["RAYON_NUM_THREADS"] = str(threads)
        with threadpool_limits(threads), joblib.parallel_config("threading", n_jobs=threads):
            ways = (peers | work).values()
            times.append([[min(seconds(way, 0) for way in each) for each in ways] for _ in range(rounds)])
    headings = [f"Rows a second, threads: {threads} | Over neighbours | Over forest" for threads in counts]
    print(f"\n| Format | {' | '.join(headings)} |\n|---{'|---' * 3 * len(counts)}|")
    for at, name in enumerate(peers | work):
        cells = []
        for each in np.array(times):
            ratios = np.median(each[:, :2] / each[:, [at]], axis=0)
            cells += [f"{round(len(new) / np.median(each[:, at]), -3):,.0f}", *(f"{ratio:.1f}" for ratio in ratios)]
        print(f"| {name} | {' | '.join(cells)} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("filter", nargs="?", default="", help="a pattern for the first column, or `formats`")
    parser.add_argument("--photographs", type=Path, help="a folder of 160 good ones; without it, patches are left out")
    given = parser.parse_args()
    logging.getLogger("gpnd").setLevel(logging.ERROR)
    cases: list[tuple[str, Samples, int]] = [
        ("neighbours, table", table, 20_000),
        ("neighbours, half empty", half_empty, 200),
        ("series, log", log, 20_000),
        ("autoencoder, 32 px", spots, 500),
        *([("patches, photographs", partial(photographs, given.photographs), 8)] if given.photographs else []),
    ]
    with SCRATCH:
        print(f"| Model, input | Work | Samples | Rust | Command | Python | Command's peak memory |\n{'|---' * 7}|")
        for name, samples, usual in cases:
            if re.search(given.filter, name):
                interfaces(name, name.split(",")[0], samples, usual)
        if re.search(given.filter, "formats"):
            formats()
