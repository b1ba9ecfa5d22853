"""ONNX Runtime, OpenVINO and Ray against `gpnd score`. The environment variable GPND names the program."""

import csv
import io
import json
import os
import subprocess
import sys
import zlib
from fractions import Fraction
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import openvino
import pytest
from score_shards import as_input


def gpnd(*arguments):
    return subprocess.run([os.environ["GPND"], *map(str, arguments)], capture_output=True, text=True, check=True).stdout


def spots(count, seed, shape=(13, 18, 3)):
    """Soft spots of three sizes in turn. Odd seeds give some that are far from normal."""
    rng = np.random.default_rng(seed)
    y, x = np.indices(shape[:2])[:, None] - rng.uniform(4, 9, (2, count, 1, 1))
    spread = (2 + 3 * (np.arange(count) % 3))[:, None, None] * (rng.uniform(0.5, 3, (count, 1, 1)) if seed % 2 else 1)
    images = np.exp(-(x * x + y * y) / spread).reshape(count, *shape[:2], *[1] * (len(shape) - 2))
    return 0.9 * images + rng.uniform(0, 0.1, (count, *shape))


def rows(count, seed):
    rng = np.random.default_rng(seed)
    angles, radii = rng.uniform(0, 6.3, count), 1 + rng.normal(0, 10.0 ** rng.uniform(-2, 8 * (seed % 2) - 1, count))
    return np.stack([1e3 * radii * np.cos(angles) + 5e4, 1e-3 * radii * np.sin(angles), radii], 1).astype(np.float32)


DATA = {
    "colour": lambda count, seed: (255 * spots(count, seed)).astype(np.uint8),
    "grey": lambda count, seed: spots(count, seed, (16, 16)).astype(np.float32),
    "12-bit": lambda count, seed: (4095 * spots(count, seed, (16, 16))).astype(np.uint16),
    "0-255": lambda count, seed: (255 * spots(count, seed, (16, 16))).astype(np.float32),
    "signed": lambda count, seed: (2 * spots(count, seed, (16, 16)) - 1).astype(np.float32),
    "vectors": rows,
    "counts": lambda count, seed: np.random.default_rng(seed).poisson(2 + seed % 2, (count, 6)).astype(np.float32),
    "wide": lambda count, seed: spots(count, seed, (20, 15)).reshape(count, -1).astype(np.float32),
    "repeated": lambda count, seed: rows(count // 2, seed).repeat(2, axis=0),
}
PAPER = "--preset paper --width 8 --size 16"


def exported(folder, kind, options=""):
    np.save(folder / "normal.npy", DATA[kind](400, 0))
    np.save(folder / "labels.npy", np.arange(400) % 3)
    labels = ["--labels", folder / "labels.npy"]
    samples = np.load(folder / "normal.npy")
    # The default for vectors has no networks to train.
    epochs = ["--epochs", 8] if options or samples.ndim > 2 else []
    gpnd("fit", folder / "normal.npy", "-o", folder / "model", *epochs, *labels, *options.split())
    gpnd("export", folder / "model", "-o", folder / "model.onnx")
    return folder / "model.onnx"


def assert_same(found, text, p_value_type=np.float64):
    expected = list(csv.DictReader(io.StringIO(text)))
    scores, p_values, novel = found
    np.testing.assert_allclose(scores, [float(row["score"]) for row in expected], rtol=1e-4, atol=1e-3)
    # A score within rounding of a calibration score may pass it, which moves the p-value by one step.
    gaps = np.abs(p_values - np.array([row["p_value"] for row in expected], p_value_type))
    steps = max(Fraction(row["p_value"]).limit_denominator(10_000).denominator for row in expected)
    assert np.count_nonzero(gaps) <= 1 and gaps.max() < 1.01 / steps
    assert list(novel) == [row["novel"] == "true" for row in expected]


def rounded_and_exported(folder, precision, samples):
    """The scores of `model` in `folder`, and those of its graph."""
    assert json.loads(gpnd("info", folder / "model", "--json"))["precision"] == precision
    np.save(folder / "new.npy", samples)
    rows = csv.DictReader(io.StringIO(gpnd("score", folder / "model", folder / "new.npy")))
    return [float(row["score"]) for row in rows], in_onnx_runtime(folder / "model.onnx")(as_input(samples))[0]


def in_onnx_runtime(graph):
    session = onnxruntime.InferenceSession(graph, providers=["CPUExecutionProvider"])
    return lambda batch: session.run(["score", "p_value"], {"input": batch})


def in_openvino(graph):
    model = openvino.Core().compile_model(graph, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    return lambda batch: model(batch).to_tuple()[:2]


@pytest.fixture(
    scope="module",
    params=[(kind, "") for kind in DATA]
    + [("colour", f"--method {method}") for method in ["robust", "oaae", "open-set"]]
    + [
        ("grey", PAPER),
        ("vectors", "--width 16"),
        ("vectors", "--preset paper --width 8"),
        ("grey", f"{PAPER} --method oaae"),
        ("vectors", "--method open-set"),
    ],
    ids=" ".join,
)
def export(request, tmp_path_factory):
    """A graph, inputs for it, and what `gpnd score` says of them."""
    (kind, options), folder = request.param, tmp_path_factory.mktemp("export")
    graph = exported(folder, kind, options)
    onnx.checker.check_model(graph, full_check=True)
    samples = np.concatenate([DATA[kind](40, 2), DATA[kind](40, 1)])
    np.save(folder / "new.npy", samples)
    return graph, as_input(samples), gpnd("score", folder / "model", folder / "new.npy")


# OpenVINO computes in f32 what the graph declares as f64.
@pytest.mark.parametrize(("runtime", "precision"), [(in_onnx_runtime, np.float64), (in_openvino, np.float32)])
def test_a_runtime_gives_the_same_scores_and_verdicts_in_any_batch(export, runtime, precision):
    graph, inputs, expected = export
    run, metadata = runtime(graph), {entry.key: entry.value for entry in onnx.load(graph).metadata_props}
    for size in [1, 2, 7, len(inputs)]:
        results = [run(inputs[start : start + size]) for start in range(0, len(inputs), size)]
        scores, p_values = np.concatenate(results, axis=1)
        novel = scores > float(metadata["threshold"])
        assert_same((scores, p_values, novel), expected, precision)
        assert list(p_values <= precision(0.05)) == list(novel) and len(set(p_values)) > 10


def test_the_graph_weighs_the_code_as_a_tuned_model_does(tmp_path):
    exported(tmp_path, "grey", PAPER)
    samples, model = DATA["grey"](40, 1), tmp_path / "model"
    untuned, _ = rounded_and_exported(tmp_path, "f32", samples)
    # Only Rust can tune, so the weight is set in the file, before its checksum.
    body = model.read_bytes()[:-4].replace(rb"latent_weight\":1.0", rb"latent_weight\":4.0")
    model.write_bytes(body + zlib.crc32(body).to_bytes(4, "little"))
    gpnd("export", model, "-o", tmp_path / "model.onnx")
    tuned, in_graph = rounded_and_exported(tmp_path, "f32", samples)
    assert np.abs(np.subtract(tuned, untuned)).mean() > 1
    np.testing.assert_allclose(in_graph, tuned, rtol=1e-4, atol=1e-3)


def test_wide_networks_round_to_int16_and_their_graph_scores_nearly_the_same(tmp_path):
    exported(tmp_path, "grey", "--preset paper --width 32 --size 16 --precision int16")
    ours, exact = rounded_and_exported(tmp_path, "int16", np.concatenate([DATA["grey"](40, 2), DATA["grey"](40, 1)]))
    np.testing.assert_allclose(ours, exact, rtol=2e-3, atol=0.02 * exact[:40].std())


def write_table(path, count, seed):
    """Bills of three kinds, with a total and holes. Gives them as the graph takes them, but for the kind."""
    rng = np.random.default_rng(seed)
    kinds = rng.integers(3, size=count)
    parts = rng.normal(kinds[:, None], 1, (count, 4))
    numbers = np.float32(np.c_[parts, parts.sum(1) + (seed % 2) * rng.normal(0, 0.05, count)])
    numbers[rng.random(numbers.shape) < 0.1 + 0.2 * (seed % 2)] = np.nan
    names = rng.choice(["", "van"], count) if seed % 2 else np.array(["cab", "bus", "tram"])[kinds]
    lines = [",".join([*map(repr, row.tolist()), name]) for row, name in zip(numbers, names, strict=True)]
    path.write_text("\n".join(["a,b,c,d,total,kind", *lines]).replace("nan", ""))
    return numbers, names


@pytest.mark.parametrize(("runtime", "precision"), [(in_onnx_runtime, np.float64), (in_openvino, np.float32)])
def test_a_table_with_categories_and_holes_is_encoded_as_the_metadata_says(tmp_path, runtime, precision):
    table, model, graph = tmp_path / "table.csv", tmp_path / "model", tmp_path / "model.onnx"
    write_table(table, 400, 0)
    gpnd("fit", table, "-o", model)
    gpnd("export", model, "-o", graph)
    metadata = {entry.key: entry.value for entry in onnx.load(graph).metadata_props}
    known = json.loads(metadata["encoding"])[-1]["common"]
    for seed in [1, 2]:
        numbers, names = write_table(table, 60, seed)
        slots = np.eye(len(known) + 1)[[known.index(name) if name in known else -1 for name in names]]
        slots[names == ""] = np.nan
        scores, p_values = runtime(graph)(np.float32(np.c_[numbers, slots]))
        assert_same((scores, p_values, scores > float(metadata["threshold"])), gpnd("score", model, table), precision)


def test_a_score_with_a_jacobian_is_refused_with_the_reason(tmp_path):
    with pytest.raises(subprocess.CalledProcessError) as refusal:
        exported(tmp_path, "grey", "--method gpnd")
    assert "Jacobian" in refusal.value.stderr and not (tmp_path / "model.onnx").exists()


@pytest.mark.parametrize("name", ["model.onnx", "model"])
def test_ray_scores_each_shard_as_gpnd_does(tmp_path, name):
    exported(tmp_path, "colour")
    model, archive, results = tmp_path / name, tmp_path / "archive", tmp_path / "results"
    archive.mkdir()
    for seed, count in enumerate([30, 600, 1], 1):
        np.save(archive / f"{seed}.npy", DATA["colour"](count, seed))
    # Ray needs a core for its worker beside those for reading and writing.
    local = {"RAY_ADDRESS": "local", "RAY_USAGE_STATS_ENABLED": "0", "RAY_OVERRIDE_RESOURCES": '{"CPU": 3}'}
    script = Path(__file__).with_name("score_shards.py")
    subprocess.run([sys.executable, script, model, archive, results], check=True, env=os.environ | local, timeout=300)

    found = [row for file in results.iterdir() for row in csv.DictReader(io.StringIO(file.read_text()))]
    for shard in archive.iterdir():
        own = sorted((row for row in found if row["shard"].endswith(shard.name)), key=lambda row: int(row["id"]))
        numbers = [[float(row[name]) for row in own] for name in ["score", "p_value"]]
        assert_same([*numbers, [row["novel"] == "true" for row in own]], gpnd("score", tmp_path / "model", shard))


@pytest.mark.parametrize("runtime", [in_onnx_runtime, in_openvino])
def test_a_row_without_any_value_is_novel_in_the_graph_too(tmp_path, runtime):
    rows = np.random.default_rng(0).normal(size=(300, 4)).round(3)
    rows[np.arange(0, 300, 3), np.arange(100) % 4] = np.nan
    new = np.array([[np.nan] * 4, [0.1, np.nan, 0.3, -0.2], [0.1, 0.2, 9e4, 0.3]])
    for name, values in [("normal.csv", rows), ("new.csv", new)]:
        np.savetxt(tmp_path / name, values, "%g", ",", header="a,b,c,d", comments="")
    gpnd("fit", tmp_path / "normal.csv", "-o", tmp_path / "model")
    gpnd("export", tmp_path / "model", "-o", tmp_path / "model.onnx")
    expected = list(csv.DictReader(io.StringIO(gpnd("score", tmp_path / "model", tmp_path / "new.csv"))))
    assert [row["novel"] for row in expected] == ["true", "false", "true"]
    scores = runtime(tmp_path / "model.onnx")(new.astype(np.float32))[0]
    np.testing.assert_allclose(scores, [float(row["score"]) for row in expected], rtol=1e-4, atol=1e-3)


def test_the_graph_of_an_autoencoder_fills_a_missing_cell_as_gpnd_does(tmp_path):
    table, model = tmp_path / "table.csv", tmp_path / "model"
    numbers, _ = write_table(table, 300, 0)
    gpnd("fit", table, "-o", model, "--ignore", "kind", "--width", 8, "--epochs", 3)
    gpnd("export", model, "-o", tmp_path / "model.onnx")
    expected = [float(row["score"]) for row in csv.DictReader(io.StringIO(gpnd("score", model, table)))]
    np.testing.assert_allclose(in_onnx_runtime(tmp_path / "model.onnx")(numbers)[0], expected, rtol=1e-4, atol=1e-3)
