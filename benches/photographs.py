"""Measures the default on photographs, for docs/photographs.md. Linux only; needs no packages.

Run `cargo build --release`, then one of these. Each FOLDER has MVTec AD's layout, and options after it go to
`gpnd fit`. The environment variable GPND names another program.

    python3 benches/photographs.py accuracy FOLDER [OPTION ...]
    python3 benches/photographs.py few FOLDER [OPTION ...]        from 4, 8 and 16 evenly spaced photographs
    python3 benches/photographs.py cost FOLDER [OPTION ...]
"""

import json
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from footprint import GPND, run

SCRATCH = tempfile.TemporaryDirectory()
MODEL = Path(SCRATCH.name, "model")


def evaluate(folder: Path, *options: str | Path) -> Any:
    return json.loads(subprocess.check_output([GPND, "eval", MODEL, folder / "test", "--json", "--quiet", *options]))


def spaced(folder: Path, count: int) -> Path:
    """A folder of so many of the training photographs."""
    files, chosen = sorted((folder / "train" / "good").iterdir()), Path(tempfile.mkdtemp(dir=SCRATCH.name))
    for file in files[:: len(files) // count][:count]:
        (chosen / file.name).write_bytes(file.read_bytes())
    return chosen


def accuracy(folder: Path, options: list[str]) -> list[str]:
    run("fit", folder / "train", "-o", MODEL, *options)
    masks = folder / "ground_truth"
    found = evaluate(folder, *(["--masks", str(masks)] if masks.is_dir() else []))
    alarms = "{count} of {total}".format(**found["false_alarms"])
    caught = f"{1 - found['misses']['rate']:.0%}"
    by_pixel = ["" if found[name] is None else f"{found[name]:.3f}" for name in ["pixel_auroc", "aupro"]]
    return [f"{found['auroc']:.3f}", alarms, caught, *by_pixel]


def few(folder: Path, options: list[str]) -> list[str]:
    cells = []
    for count in [4, 8, 16]:
        run("fit", spaced(folder, count), "-o", MODEL, *options)
        found = evaluate(folder)
        cells.append(f"{found['auroc']:.3f} ({found['false_alarm_rate']:.0%})")
    return cells


def cost(folder: Path, options: list[str]) -> list[str]:
    seconds, megabytes = run("fit", folder / "train", "-o", MODEL, *options)
    single, many = spaced(folder, 1), spaced(folder, 41)
    one = statistics.median(run("score", MODEL, single)[0] for _ in range(5))
    each = (run("score", MODEL, many)[0] - one) / 40
    size = MODEL.stat().st_size / 1e6
    return [f"{seconds:.0f} s", f"{megabytes:.0f} MB", f"{each:.2f} s", f"{one:.2f} s", f"{size:.0f} MB"]


if __name__ == "__main__":
    measures = {"accuracy": accuracy, "few": few, "cost": cost}
    if len(sys.argv) < 3 or sys.argv[1] not in measures:
        raise SystemExit(__doc__)
    data = Path(sys.argv[2])
    print("|", " | ".join([data.name, *measures[sys.argv[1]](data, sys.argv[3:])]), "|")
