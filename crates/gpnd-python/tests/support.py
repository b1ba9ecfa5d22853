"""Made-up samples, and the `gpnd` command, which the environment variable GPND names."""

import io
import os
import subprocess
from typing import Any

import gpnd
import numpy as np
import pandas as pd
from numpy.typing import NDArray


def command(*arguments: object) -> str:
    return subprocess.run([os.environ["GPND"], *map(str, arguments)], capture_output=True, text=True, check=True).stdout


def assert_as_the_command(scores: gpnd.Scores, *arguments: object) -> Any:
    """Gives the command's rows. It is optimised, so it may round in another way."""
    rows = pd.read_csv(io.StringIO(command("score", *arguments)), dtype={"id": str})
    np.testing.assert_allclose(scores.score, rows.score, rtol=1e-5)
    np.testing.assert_allclose(scores.p_value, rows.p_value, rtol=1e-12)
    np.testing.assert_array_equal(scores.is_novel, rows.novel)
    return rows


def vectors(count: int, seed: int) -> NDArray[np.float64]:
    """The third column is the sum of the others."""
    parts = np.random.default_rng(seed).normal(size=(count, 2))
    return np.column_stack([parts, parts.sum(1)])


def sheet(count: int, seed: int) -> Any:
    rng = np.random.default_rng(seed)
    machine = rng.integers(0, 2, count)
    return pd.DataFrame(
        {
            "serial": [f"S{seed}-{index}" for index in range(count)],
            "machine": pd.Categorical.from_codes(machine, ["mill", "lathe"]),
            "heat": (20 + 10 * machine + rng.normal(size=count)).astype(np.float32),
            "flow": np.where(rng.random(count) < 0.1, np.nan, rng.normal(50, 2, count)),
            "passes": pd.array(np.where(rng.random(count) < 0.1, None, rng.integers(1, 9, count)), "Int64"),
            "is_wet": rng.random(count) < 0.5,
        }
    )


def spots(count: int, seed: int) -> NDArray[np.uint8]:
    """Grey pictures of 12 x 16 px."""
    rng = np.random.default_rng(seed)
    y, x = np.indices((12, 16))[:, None] - rng.uniform(4, 7, (2, count, 1, 1))
    return (200 * np.exp(-(x * x + y * y) / 6) + rng.uniform(0, 20, x.shape)).astype(np.uint8)
