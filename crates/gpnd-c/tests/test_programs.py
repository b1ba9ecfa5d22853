"""Builds the C and C++ programs with the address sanitiser, and expects the command's scores.

The environment variable GPND names the command, and the shared library lies beside it.
"""

import json
import os
import subprocess
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pytest
from PIL import Image

CRATE, GPND = Path(__file__).parent.parent, Path(os.environ["GPND"]).resolve()


def run(folder: Path, *command: object, lines: str = "") -> list[str]:
    done = subprocess.run(
        list(map(str, command)), cwd=folder, input=lines, stdout=subprocess.PIPE, text=True, check=True
    )
    return done.stdout.splitlines()


def by_command(folder: Path, *arguments: str) -> list[Any]:
    return [json.loads(line) for line in run(folder, GPND, "score", *arguments, "--json")]


@pytest.fixture(scope="module")
def folder(tmp_path_factory: pytest.TempPathFactory) -> Path:
    folder, rng = tmp_path_factory.mktemp("c"), np.random.default_rng(0)
    flags = [
        "-Wall",
        "-Wextra",
        "-Werror",
        "-fsanitize=address,undefined",
        "-fno-sanitize-recover",
        f"-I{CRATE}/include",
    ]
    libraries = [f"-L{GPND.parent}", f"-Wl,-rpath,{GPND.parent}", "-lgpnd_c", "-lm", "-pthread"]
    run(folder, "gcc", "-std=c11", *flags, CRATE / "examples/score.c", "-o", "score", *libraries)
    run(folder, "g++", "-std=c++17", *flags, CRATE / "tests/misuse.cpp", "-o", "misuse", *libraries)

    np.save(folder / "pictures.npy", rng.integers(30, 50, (200, 16, 16), np.uint8))
    flow = pd.Series(rng.normal(size=700)).ewm(alpha=0.2).mean()
    log = pd.DataFrame({"seconds": range(700), "flow": flow, "heat": 2 * flow + 0.1 * rng.normal(size=700)}).round(3)
    log.loc[650:659, "flow"] += 2
    table = log.drop(columns="seconds").assign(machine=rng.choice(["mill", "lathe"], 700))
    for name, rows, time in [("log", log, "seconds"), ("table", table, "none")]:
        rows[:600].to_csv(folder / "normal.csv", index=False)
        rows[600:].to_csv(folder / f"{name}.csv", index=False)
        run(folder, GPND, "fit", "normal.csv", "-o", name, "--time", time)
    run(folder, GPND, "fit", "pictures.npy", "-o", "pictures", "--epochs", 5, "--backbone", "none")
    return folder


@pytest.mark.parametrize(("name", "mode"), [("table", "rows"), ("log", "live")])
def test_rows_get_the_scores_and_reasons_of_the_command(folder: Path, name: str, mode: str) -> None:
    lines = (folder / f"{name}.csv").read_text().partition("\n")[2]
    results = [line.split(",") for line in run(folder, "./score", name, mode, lines=lines)]
    expected = by_command(folder, name, f"{name}.csv", "--explain")
    assert [(float(cells[0]), cells[1] == "true") for cells in results] == [
        (it["score"], it["novel"]) for it in expected
    ]
    assert [cells[2].split()[0] for cells in results] == [it["why"][0]["column"] for it in expected]
    assert any("event: " in ",".join(cells) for cells in results) == (mode == "live")


def test_a_frame_with_a_stride_gets_the_score_and_box_of_its_file(folder: Path) -> None:
    pixels = np.random.default_rng(1).integers(30, 50, (32, 32), np.uint8)
    pixels[4:12, 18:28] = 255
    for name in ["part.pgm", "part.png"]:
        Image.fromarray(pixels).save(folder / name)
    score, novel, box, *_, heat = run(folder, "./score", "pictures", "frame", "part.pgm")[0].split(",")
    expected = by_command(folder, "pictures", "part.png")[0]
    assert (float(score), novel) == (expected["score"], "true") and float(heat.split()[-1]) > 1
    assert box == "{width} x {height} at {x} {y}".format(**expected["regions"][0])


def test_misuse_is_an_error(folder: Path) -> None:
    assert subprocess.run(["./misuse", "pictures", "log"], cwd=folder, check=False).returncode == 0
