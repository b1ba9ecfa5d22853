"""Measures the default for vectors, for docs/accuracy.md and docs/speed.md. Needs numpy, pandas and scikit-learn.

Run `cargo build --release`, then one of these. The environment variable GPND names another program.

    python3 benches/tables.py accuracy FOLDER     .npz files with rows X and labels y, 1 for a fault
    python3 benches/tables.py given-splits FOLDER .npz files with `train`, `test` and `test_labels`
    python3 benches/tables.py few-rows FOLDER
    python3 benches/tables.py reasons FOLDER [TABLE.csv ...]
    python3 benches/tables.py objects FILE.npz    COIL-100's `images` and `labels`
"""

import io
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.ensemble import IsolationForest
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import NearestNeighbors

GPND = os.environ.get("GPND", Path(__file__).parent.parent / "target" / "release" / "gpnd")
SCRATCH = tempfile.TemporaryDirectory()
MODEL = Path(SCRATCH.name, "model")
Rows = Any


def saved(rows: Rows) -> Path:
    if isinstance(rows, pd.DataFrame):
        rows.to_csv(path := Path(SCRATCH.name, "rows.csv"), index=False)
    else:
        np.save(path := Path(SCRATCH.name, "rows.npy"), rows)
    return path


def fit(rows: Rows) -> None:
    subprocess.run([GPND, "fit", saved(rows), "-o", MODEL, "--quiet"], check=True)


def score(rows: Rows, *options: str) -> Any:
    output = subprocess.check_output([GPND, "score", MODEL, saved(rows), "--quiet", *options], text=True)
    return pd.read_csv(io.StringIO(output))


def neighbours(training: Rows, test: Rows) -> Rows:
    """The distance to the fifth nearest training row, on standardised columns."""
    centre, scale = training.mean(0), np.where(training.std(0) > 0, training.std(0), 1)
    index = NearestNeighbors(n_neighbors=5, algorithm="brute").fit((training - centre) / scale)
    return index.kneighbors((test - centre) / scale)[0][:, -1]


def compare(training: Rows, normal: Rows, faults: Rows, *, forest: bool = True) -> list[float]:
    """The default's false alarms, and then the AUROC of it, of neighbours and of an isolation forest."""
    test, is_fault = (np.concatenate([normal, faults]), np.arange(len(normal) + len(faults)) >= len(normal))
    fit(training)
    verdicts = score(test)
    scores = [verdicts.score, neighbours(training, test)]
    if forest:
        scores.append(-IsolationForest(random_state=0).fit(training).score_samples(test))
    return [verdicts.novel[~is_fault].mean(), *(roc_auc_score(is_fault, each) for each in scores)]


def splits(file: Path, seeds: int) -> Iterator[tuple[Rows, Rows, Rows]]:
    """Half of the normal rows, at most 10,000; at most 5,000 of the others; and all faults, in random order."""
    data = np.load(file)
    for seed in range(seeds):
        rng = np.random.default_rng(seed)
        normal, faults = (rng.permutation(data["X"][data["y"] == label].astype(float)) for label in (0, 1))
        half = min(len(normal) // 2, 10_000)
        yield normal[:half], normal[half : half + 5000], faults


def print_table(header: str, rows: Iterable[tuple[object, Any]], shares: int = 1) -> None:
    """With a last row of means. The first `shares` figures are percentages."""

    def show(name: object, figures: Any) -> Any:
        cells = [f"{value:.1%}" if at < shares else f"{value:.3f}" for at, value in enumerate(figures)]
        print(f"| {name} | {' | '.join(cells)} |", flush=True)
        return figures

    print(f"| {header} |\n{'|---' * (header.count('|') + 1)}|")
    show("Mean", np.mean([show(*row) for row in rows], axis=0))


def files(folder: str) -> list[Path]:
    return sorted(Path(folder).glob("*.npz"))


def accuracy(folder: str) -> None:
    def measure(training: Rows, normal: Rows, faults: Rows) -> list[float]:
        count = min(len(training) // 19, len(faults) // 2)
        polluted = np.random.default_rng(0).permutation(np.concatenate([training, faults[:count]]))
        return compare(training, normal, faults[:2000]) + compare(polluted, normal, faults[count:][:2000])[1:]

    def row(file: Path) -> tuple[str, Any]:
        seeds = 5 if len(np.load(file)["y"]) < 2000 else 1
        return file.stem, np.mean([measure(*split) for split in splits(file, seeds)], axis=0)

    header = "Set | False alarms | Default | Neighbours | Forest | Polluted: default | Neighbours | Forest"
    print_table(header, map(row, files(folder)))


def given_splits(folder: str) -> None:
    def row(file: Path) -> tuple[str, list[float]]:
        data = np.load(file)
        test = [data["test"][data["test_labels"] == label].astype(float) for label in (0, 1)]
        return file.stem, compare(data["train"].astype(float), *test)

    print_table("Set | False alarms | Default | Neighbours | Forest", map(row, files(folder)))


def few_rows(folder: str) -> None:
    def row(count: int) -> tuple[int, Any]:
        chosen = (split for file in files(folder) for split in splits(file, 2) if len(split[0]) >= count)
        figures = [compare(training[:count], normal[:500], bad[:500], forest=False) for training, normal, bad in chosen]
        return count, np.mean(figures, axis=0)

    print_table("Rows | False alarms | Default | Neighbours", map(row, [30, 100, 300]))


def objects(file: str) -> None:
    data = np.load(file)
    vectors, labels = (data["images"].reshape(len(data["labels"]), -1).astype(float), data["labels"])

    def row(label: int) -> tuple[int, list[float]]:
        rng = np.random.default_rng(label)
        own, others = (rng.permutation(vectors[(labels == label) == same]) for same in (True, False))
        return label, compare(own[:36], own[36:], others[:300], forest=False)

    print_table("Object | False alarms | Default | Neighbours", map(row, range(0, 100, 10)))


def reasons(folder: str, *sheets: str) -> None:
    def row(name: str, training: Any, normal: Any) -> tuple[str, list[float]]:
        fit(training)
        rng, numbers = np.random.default_rng(0), training.select_dtypes("number")
        varied = numbers.columns[numbers.nunique() > 2]
        normal = normal.dropna(subset=varied)[:200].reset_index(drop=True).astype(dict.fromkeys(varied, float))
        columns, signs = (rng.choice(varied, len(normal)), rng.choice([-1, 1], len(normal)))
        figures = []
        for deviations in [3, 6]:
            spoiled = normal.copy()
            for at, (column, sign) in enumerate(zip(columns, signs, strict=True)):
                spoiled.loc[at, column] += sign * deviations * numbers[column].std()
            named = score(spoiled, "--explain").why.str.split(" ").str[0]
            figures.append((named == columns).mean())
        return name, figures

    def tables() -> Iterator[tuple[str, Any, Any]]:
        for file in files(folder):
            training, normal = (pd.DataFrame(rows).add_prefix("x") for rows in next(splits(file, 1))[:2])
            if (training.nunique() > 2).any():
                yield file.stem, training, normal
        for sheet in sheets:
            table = pd.read_csv(sheet).sample(frac=1, random_state=0)
            yield Path(sheet).stem, table[::2], table[1::2]

    print_table("Table | Moved by 3 deviations | By 6", (row(*table) for table in tables()), shares=2)


if __name__ == "__main__":
    commands: dict[str, Any] = {
        each.__name__.replace("_", "-"): each for each in [accuracy, given_splits, few_rows, reasons, objects]
    }
    if len(sys.argv) < 2 or sys.argv[1] not in commands:
        sys.exit(__doc__)
    with SCRATCH:
        commands[sys.argv[1]](*sys.argv[2:])
