"""Exported models of photographs against `gpnd score`, on small backbones with random weights."""

import csv
import json
import struct

import numpy as np
import onnx
import onnxruntime
import pytest
from gpnd import Detector
from scipy.linalg import hadamard
from score_shards import as_input
from test_export import assert_same, gpnd, in_onnx_runtime, in_openvino, rounded_and_exported


def dinov2(width=128):
    shapes = {"embeddings.cls_token": (1, 1, width), "embeddings.position_embeddings": (1, 17, width)}
    layers = {"embeddings.patch_embeddings.projection": (width, 3, 14, 14), "layernorm": (width,)}
    for block in (f"encoder.layer.{index}" for index in range(3)):
        for part in ["attention.query", "attention.key", "attention.value", "output.dense"]:
            layers[f"{block}.attention.{part}"] = (width, width)
        layers |= {f"{block}.mlp.fc1": (40, width), f"{block}.mlp.fc2": (width, 40)}
        layers |= {f"{block}.norm{index}": (width,) for index in (1, 2)}
        shapes |= {f"{block}.layer_scale{index}.lambda1": (width,) for index in (1, 2)}
    for name, shape in layers.items():
        shapes |= {f"{name}.weight": shape, f"{name}.bias": shape[:1]}
    return shapes


def resnet():
    layers = {("conv1", "bn1"): (8, 3, 7, 7)}
    for block in (f"layer{stage}.{index}" for stage in range(1, 5) for index in range(2)):
        layers |= {(f"{block}.conv{index}", f"{block}.bn{index}"): (8, 8, 3, 3) for index in (1, 2)}
        if block.endswith("0") and block != "layer1.0":
            layers[f"{block}.downsample.0", f"{block}.downsample.1"] = (8, 8, 1, 1)
    shapes = {f"{conv}.weight": shape for (conv, _), shape in layers.items()}
    parts = ["weight", "bias", "running_mean", "running_var"]
    return shapes | {f"{norm}.{part}": (8,) for _, norm in layers for part in parts}


def write_weights(path, shapes):
    rng, header, data = np.random.default_rng(0), {}, b""
    for name, shape in shapes.items():
        spread = np.prod(shape[1:]) ** -0.5
        values = rng.normal(0, spread, shape) if len(shape) > 1 else rng.uniform(0.5, 1, shape)
        header[name] = {"dtype": "F32", "shape": shape, "data_offsets": [len(data), len(data) + 4 * values.size]}
        data += values.astype("<f4").tobytes()
    text = json.dumps(header).encode()
    path.write_bytes(struct.pack("<Q", len(text)) + text + data)


def fabric(count, shape, seed):
    """Noisy stripes. With an odd seed, each has a bright square of its own brightness at (20, 30)."""
    rng = np.random.default_rng(seed)
    images = np.indices(shape)[0] // 4 % 2 * 60 + rng.uniform(40, 90, (count, *shape))
    images[:, 15:25, 25:35] += seed % 2 * rng.uniform(60, 100, (count, 1, 1, *[1] * (len(shape) - 2)))
    return images.astype(np.uint8)


@pytest.fixture(
    scope="module",
    params=[
        (dinov2, (56, 84, 3), 24, "size = 69\nfeatures = 'both'"),
        (dinov2, (42, 42), 24, "size = 42\nfeatures = 'whole-image'"),
        (resnet, (264, 752), 4, "full_size = true\nfeatures = 'both'"),
    ],
    ids=["updated and masked", "whole image", "tiles"],
)
def export(request, tmp_path_factory):
    (family, shape, count, settings), folder = request.param, tmp_path_factory.mktemp("photographs")
    model, weights, config, mask = (folder / name for name in ["model", "weights", "config.toml", "mask.bmp"])
    write_weights(weights, family())
    config.write_text(settings)
    # A bitmap of 12 x 8 pixels, whose last column is black.
    header = b"BM" + struct.pack("<3I3i2H6I", 342, 0, 54, 40, 12, 8, 1, 24, 0, 288, 0, 0, 0, 0)
    mask.write_bytes(header + (b"\xff" * 33 + bytes(3)) * 8)
    samples = np.concatenate([fabric(2, shape, 2), fabric(2, shape, 1)])
    for name, images in [("normal", fabric(count, shape, 0)), ("added", fabric(1, shape, 3)), ("new", samples)]:
        np.save(folder / f"{name}.npy", images)

    is_colour = len(shape) == 3
    options = ["--backbone", weights, "--config", config, "--precision", "f32", *["--mask", mask] * is_colour]
    gpnd("fit", folder / "normal.npy", "-o", model, *options)
    if is_colour:
        gpnd("update", model, folder / "added.npy", "-o", model)
    gpnd("export", model, "-o", folder / "model.onnx")
    onnx.checker.check_model(folder / "model.onnx", full_check=True)
    return folder, as_input(samples), gpnd("score", model, folder / "new.npy")


@pytest.mark.parametrize(("runtime", "precision"), [(in_onnx_runtime, np.float64), (in_openvino, np.float32)])
def test_a_runtime_gives_the_same_scores_and_verdicts_in_any_batch(export, runtime, precision):
    folder, inputs, expected = export
    run, metadata = runtime(folder / "model.onnx"), onnx.load(folder / "model.onnx").metadata_props
    threshold = next(float(entry.value) for entry in metadata if entry.key == "threshold")
    for size in [1, len(inputs)]:
        results = [run(inputs[start : start + size]) for start in range(0, len(inputs), size)]
        scores, p_values = np.concatenate(results, axis=1)
        assert_same((scores, p_values, scores > threshold), expected, precision)


def test_a_backbone_rounds_to_int16_and_its_graph_scores_nearly_the_same(tmp_path):
    model, weights, shape = tmp_path / "model", tmp_path / "weights", (84, 84, 3)
    write_weights(weights, dinov2())
    np.save(tmp_path / "normal.npy", fabric(24, shape, 0))
    gpnd("fit", tmp_path / "normal.npy", "-o", model, "--backbone", weights, "--size", 84, "--precision", "int16")
    gpnd("export", model, "-o", tmp_path / "model.onnx")
    ours, exact = rounded_and_exported(tmp_path, "int16", np.concatenate([fabric(20, shape, 2), fabric(4, shape, 1)]))
    np.testing.assert_allclose(ours, exact, rtol=0, atol=0.003)


def test_the_graph_of_a_model_in_bytes_has_its_rounded_weights_and_scores_within_the_tolerance(tmp_path):
    model, weights, shape = tmp_path / "model", tmp_path / "weights", (84, 84, 3)
    write_weights(weights, dinov2())
    contrasts = np.random.default_rng(0).uniform(0.3, 1.6, (64, 1, 1, 1))
    images = (fabric(64, shape, 0) * contrasts).astype(np.uint8)
    np.save(tmp_path / "normal.npy", images[:24])
    options = ["--backbone", weights, "--size", 84, "--patches", "--precision", "int8"]
    gpnd("fit", tmp_path / "normal.npy", "-o", model, *options)
    gpnd("export", model, "-o", tmp_path / "model.onnx")
    ours, exact = rounded_and_exported(tmp_path, "int8", images[24:])
    assert np.sqrt(np.mean((ours - exact) ** 2)) < 0.1 * exact.std()

    tensors = map(onnx.numpy_helper.to_array, onnx.load(tmp_path / "model.onnx").graph.initializer)
    rotated = hadamard(128) @ next(tensor for tensor in tensors if tensor.shape == (128, 40))
    in_units = 127 * rotated / np.abs(rotated).max(0)
    np.testing.assert_allclose(in_units, in_units.round(), rtol=0, atol=1e-3)


def test_the_heat_peaks_in_the_box_of_a_region_and_as_high(export):
    folder, inputs, _ = export
    session = onnxruntime.InferenceSession(folder / "model.onnx", providers=["CPUExecutionProvider"])
    if "whole-image" in (folder / "config.toml").read_text():
        assert [output.name for output in session.get_outputs()] == ["score", "p_value", "novel"]
        return
    (heat,) = session.run(["heat"], {"input": inputs})
    gpnd("score", folder / "model", folder / "new.npy", "--regions", folder / "regions.jsonl")
    lines = map(json.loads, (folder / "regions.jsonl").read_text().splitlines())
    regions = [line for line in lines if "cause" not in line]
    worst = max(regions, key=lambda region: region["score"])
    box = heat[int(worst["id"]), worst["y"] :, worst["x"] :][: worst["height"], : worst["width"]]
    assert box.max() == pytest.approx(worst["score"], rel=1e-3) and box.max() == heat[int(worst["id"])].max()


def test_the_graph_gives_verdicts_and_passes_no_nan(export):
    folder, inputs, expected = export
    session = onnxruntime.InferenceSession(folder / "model.onnx", providers=["CPUExecutionProvider"])
    assert_same(session.run(["score", "p_value", "novel"], {"input": inputs}), expected)
    spoiled = inputs.copy()
    spoiled[0, 0, 5, 5], spoiled[1, 0, 5, 5] = np.nan, np.inf
    scores, novel = session.run(["score", "novel"], {"input": spoiled})
    assert novel[:2].all() and list(np.isinf(scores)) == [True, True, False, False]


def on_a_belt(count, seed):
    """A striped part somewhere near the middle of a plain belt."""
    rng = np.random.default_rng(seed)
    frames = rng.normal((60, 120, 70), 1.5, (count, 460, 600, 3))
    for frame, part in zip(frames, fabric(count, (90, 130, 3), seed), strict=True):
        y, x = rng.integers(150, 190, 2)
        frame[y : y + 90, x : x + 130] = 2.0 * part.clip(0, 127)
    return frames.astype(np.uint8)


def test_a_graph_of_frames_skips_the_same_background_and_finds_a_stain_and_a_stray_there(tmp_path):
    """With the published backbone, since random weights see neither."""
    model, frames = tmp_path / "model", on_a_belt(4, 2)
    frames[2, 350:410, 450:510] -= 7
    frames[3, 40:60, 500:520] = 230
    np.save(tmp_path / "normal.npy", on_a_belt(12, 0))
    np.save(tmp_path / "new.npy", frames)
    gpnd("fit", tmp_path / "normal.npy", "-o", model, "--precision", "f32")
    gpnd("export", model, "-o", tmp_path / "model.onnx", "--frames")
    info = json.loads(gpnd("info", model, "--json"))
    assert info["backbone"]["tokens"] == 512

    scores = [float(row["score"]) for row in csv.DictReader(gpnd("score", model, tmp_path / "new.npy").splitlines())]
    assert max(scores[:2]) < info["threshold"] < min(scores[2:])
    for runtime in [in_onnx_runtime, in_openvino]:
        np.testing.assert_allclose(runtime(tmp_path / "model.onnx")(frames)[0], scores, rtol=0, atol=0.003)


def test_the_python_package_fits_and_updates_as_the_command_does(tmp_path):
    model, weights, normal, new = (tmp_path / name for name in ["model", "weights", "normal.npy", "new.npy"])
    write_weights(weights, dinov2())
    np.save(normal, fabric(6, (42, 42), 0))
    np.save(new, fabric(2, (42, 42), 1))
    gpnd("fit", normal, "-o", model, "--backbone", weights, "--size", 42, "--patches")
    gpnd("update", model, new, "-o", model)
    expected = gpnd("score", model, new)

    Detector.fit(np.load(normal), backbone=weights, size=42, features="patches").update(new).save(model)
    scores = Detector.load(model, backbone=weights.rename(tmp_path / "moved")).score(new, heat_maps=True)
    assert_same((scores.score, scores.p_value, scores.is_novel), expected)
    assert scores.heat.shape == (2, 42, 42)
