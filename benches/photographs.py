"""Measures the default on photographs, for docs/photographs.md. Linux only; needs no packages.

Run `cargo build --release`, then one of these. Each FOLDER has MVTec AD's layout, and options after it go to
`gpnd fit`. The environment variable GPND names another program.

    python3 benches/photographs.py accuracy FOLDER [OPTION ...]
    python3 benches/photographs.py few FOLDER [OPTION ...]        from 4, 8 and 16 evenly spaced photographs
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

GPND = os.environ.get("GPND", Path(__file__).parent.parent / "target" / "release" / "gpnd")
SCRATCH = tempfile.TemporaryDirectory()
MODEL = Path(SCRATCH.name, "model")


def run(*arguments: str | Path) -> float:
    """Gives the peak megabytes. Linux counts this script's own as the least possible peak."""
    process = subprocess.Popen([GPND, *arguments, "--quiet"], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise SystemExit(f"gpnd {arguments} failed")
    return usage.ru_maxrss * 1024 / 1e6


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


if __name__ == "__main__":
    measures = {"accuracy": accuracy, "few": few}
    if len(sys.argv) < 3 or sys.argv[1] not in measures:
        raise SystemExit(__doc__)
    data = Path(sys.argv[2])
    print("|", " | ".join([data.name, *measures[sys.argv[1]](data, sys.argv[3:])]), "|")
