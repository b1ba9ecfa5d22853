"""One table gets one verdict, whatever holds it."""

import decimal
import io
import json
from pathlib import Path
from typing import Any

import gpnd
import numpy as np
import onnxruntime
import pandas as pd
import pytest
from support import command


def random_table(count: int, seed: int, kinds: int) -> Any:
    """A column of every kind, and a few missing cells. Odd seeds have faults."""
    rng = np.random.default_rng(seed)
    product, side = rng.integers(kinds, size=count), rng.lognormal(2, 0.8, count).round(3)
    fault = seed % 2 * rng.normal(size=count)
    return pd.DataFrame(
        {
            "made": pd.Timestamp("2024-03-01") + pd.to_timedelta(rng.integers(10**6, size=count), "s"),
            "serial_no": [f"{24000 + number}A" for number in rng.permutation(count)],
            "product": [f"K{number}" for number in product],
            "coating": rng.choice(["None", "Zinc", "Fräse"], count),
            "ID": (product + rng.normal(0, 0.3, count) + fault).round(3),
            "side": side,
            "area": (side**2 * rng.normal(1, 0.01, count)).round(3),
            "hertz": (1e7 + rng.normal(0, 0.1, count)).round(4),
            "single": rng.normal(size=count).round(3).astype(np.float32),
            "passes": pd.array(np.where(rng.random(count) < 0.1, None, rng.integers(1, 9, count)), "Int64"),
            "price": [decimal.Decimal(f"{price:.2f}") for price in rng.uniform(100, 200, count)],
            "cycle": pd.to_timedelta(rng.normal(90, 5, count).round(), "s"),
            "is_wet": rng.random(count) < 0.5,
            "embedding": list(rng.normal(size=(count, 2)).round(3)),
        },
        pd.Index(1000 * seed + rng.permutation(count), name="unit"),
    )


def flat(table: Any) -> Any:
    """As a text file or a workbook has it."""
    places = {f"embedding[{at}]": table.embedding.str[at] for at in range(2)}
    plain = table.assign(cycle=table.cycle.dt.total_seconds(), single=table.single.astype(str).astype(float), **places)
    return plain.drop(columns="embedding").astype({"price": float})


def files(table: Any, folder: Path) -> list[Path]:
    (folder / "parts").mkdir(parents=True)
    flat(table).to_csv(folder / "rows.csv", index=False)
    flat(table).to_csv(folder / "rows.csv.gz", index=False, sep=";", decimal=",")
    flat(table).to_excel(folder / "rows.xlsx", index=False)
    table.to_parquet(folder / "rows.parquet", compression="brotli")
    table[:40].to_parquet(folder / "parts" / "part-9.parquet")
    table[40:].to_parquet(folder / "parts" / "part-10.parquet")
    return sorted(folder.iterdir())


def in_graph(graph: Path, table: Any) -> Any:
    session = onnxruntime.InferenceSession(graph, providers=["CPUExecutionProvider"])
    inputs = []
    for column in json.loads(session.get_modelmeta().custom_metadata_map["encoding"]):
        cells = flat(table)[column["name"]]
        if column["kind"] == "number":
            inputs.append(cells.to_numpy(float, na_value=np.nan)[:, None])
            continue
        known, common = column["common"] + column["rare"], len(column["common"])
        slots = common + bool(column["rare"]) + 1
        inputs.append(np.eye(slots)[[min(known.index(cell), common) if cell in known else -1 for cell in cells]])
        profiles = dict(zip(known, column.get("profiles", []), strict=False))
        unknown = [np.nan] * (column["span"]["end"] - column["span"]["start"] - slots)
        inputs.append(np.array([profiles.get(cell) or unknown for cell in cells]))
    return session.run(["score"], {"input": np.concatenate(inputs, axis=1)})[0]


@pytest.mark.parametrize(("seed", "kinds", "given"), [(0, 3, []), (2, 60, []), (4, 150, ["side"])])
def test_every_format_a_frame_and_the_graph_give_the_same_scores(
    tmp_path: Path, seed: int, kinds: int, given: list[str]
) -> None:
    normal, new, model = random_table(600, seed, kinds), random_table(80, seed + 1, kinds + 1), tmp_path / "model"
    expected = gpnd.Detector.fit(normal, given=given).score(new)
    assert 0 < expected.is_novel.mean() < 1
    pairs = zip(files(normal, tmp_path / "normal"), reversed(files(new, tmp_path / "new")), strict=True)
    for fitted, scored in pairs:
        command("fit", fitted, "-o", model, *(["--given", *given] if given else []))
        found = pd.read_csv(io.StringIO(command("score", model, scored)))
        np.testing.assert_allclose(found.score, expected.score, rtol=1e-5, err_msg=f"{fitted.name}, {scored.name}")
        np.testing.assert_array_equal(found.novel, expected.is_novel)
    command("export", model, "-o", tmp_path / "model.onnx")
    np.testing.assert_allclose(in_graph(tmp_path / "model.onnx", new), expected.score, rtol=1e-3)
