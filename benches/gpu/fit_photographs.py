"""Fits photographs on a GPU, and holds its scores there to those on the CPU.

The backbone has DINOv2-small's shape and random weights, since the real ones are too large to carry.
"""

import argparse
import csv
import json
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

WIDTH = 384
BLOCKS = 12
TRAINING = 40
# Of good photographs, and of flawed ones.
TESTED = 64
# As a share of a score's size plus 1.
TOLERANCE = 1e-3


def backbone(rng: np.random.Generator) -> dict[str, NDArray[np.float64]]:
    tensors = {
        "embeddings.cls_token": rng.normal(0, 0.02, (1, 1, WIDTH)),
        "embeddings.position_embeddings": rng.normal(0, 0.02, (1, 1 + 37 * 37, WIDTH)),
    }

    def layer(name: str, outputs: int, *inputs: int) -> None:
        weight = rng.normal(0 if inputs else 1, np.prod(inputs or WIDTH) ** -0.5, (outputs, *inputs))
        tensors.update({f"{name}.weight": weight, f"{name}.bias": rng.normal(0, 0.02, outputs)})

    layer("embeddings.patch_embeddings.projection", WIDTH, 3, 14, 14)
    layer("layernorm", WIDTH)
    for block in (f"encoder.layer.{index}" for index in range(BLOCKS)):
        for part in ["attention.query", "attention.key", "attention.value", "output.dense"]:
            layer(f"{block}.attention.{part}", WIDTH, WIDTH)
        for index in [1, 2]:
            layer(f"{block}.norm{index}", WIDTH)
            tensors[f"{block}.layer_scale{index}.lambda1"] = np.full(WIDTH, 0.3)
        layer(f"{block}.mlp.fc1", 4 * WIDTH, WIDTH)
        layer(f"{block}.mlp.fc2", WIDTH, 4 * WIDTH)
    return tensors


def write_safetensors(path: Path, tensors: dict[str, NDArray[np.float64]]) -> None:
    header, data = {}, bytearray()
    for name, tensor in tensors.items():
        header[name] = {"dtype": "F32", "shape": tensor.shape, "data_offsets": [len(data), len(data) + 4 * tensor.size]}
        data += tensor.astype("<f4").tobytes()
    text = json.dumps(header).encode()
    path.write_bytes(len(text).to_bytes(8, "little") + text + data)


def fabric(count: int, side: int, rng: np.random.Generator) -> NDArray[np.uint8]:
    phases = rng.uniform(0, 2 * np.pi, (count, 1, 1, 1))
    stripes = 110 + 50 * np.sin(np.arange(side)[:, None] / 3 + phases)
    return (stripes + rng.uniform(-20, 20, (count, side, side, 3))).astype(np.uint8)


def run(what: str, *command: object) -> str:
    start = time.perf_counter()
    output = subprocess.run([str(word) for word in command], check=True, stdout=subprocess.PIPE, text=True).stdout
    print(f"| {what} | {time.perf_counter() - start:.1f} s |")
    return output


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("gpnd")
    parser.add_argument("--device", default="cuda:0")
    parser.add_argument("--size", type=int, default=448)
    arguments = parser.parse_args()
    gpnd, device, side, rng = arguments.gpnd, arguments.device, arguments.size, np.random.default_rng(0)

    with tempfile.TemporaryDirectory() as name:
        good, new, model = (Path(name) / file for file in ["good.npy", "new.npy", "fabric.safetensors"])
        write_safetensors(Path(name) / "model.safetensors", backbone(rng))
        np.save(good, fabric(TRAINING, side, rng))
        images = fabric(2 * TESTED, side, rng)
        images[TESTED:, 20:50, 30:60] = [255, 0, 0]
        np.save(new, images)

        options = ["--backbone", name, "--patches", "--size", side, "--groups", "none", "--precision", "f32"]
        options += ["--device", device]
        run(f"Fit {TRAINING} photographs of {side} px on {device}", gpnd, "fit", good, "-o", model, "-q", *options)

        def scores(on: str) -> NDArray[np.float64]:
            table = run(f"Score {len(images)} on {on}", gpnd, "score", model, new, "-q", "--device", on)
            return np.array([float(row["score"]) for row in csv.DictReader(table.splitlines())])

        found, expected = scores(device), scores("cpu")
    error = float(np.max(np.abs(found - expected) / (np.abs(expected) + 1)))
    print(f"| Largest difference in a score | {error:.1e} |")
    if not error <= TOLERANCE:
        raise SystemExit(f"the scores on {device} are {found}, and on the CPU {expected}")
    if not found[:TESTED].max() < found[TESTED:].min():
        raise SystemExit(f"the last {TESTED} photographs are flawed, but the scores are {found}")


if __name__ == "__main__":
    main()
