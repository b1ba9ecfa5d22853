"""Scores an archive of .npy shards on a Ray cluster or on this machine.

    python score_shards.py line3.safetensors ARCHIVE RESULTS    # each node needs the package gpnd
    python score_shards.py line3.onnx ARCHIVE RESULTS           # from gpnd export; each needs ONNX Runtime

Each shard is an array that `gpnd score` would take; for a graph, of samples at the model's input size.
RESULTS becomes a folder of CSV files with the columns shard, id, score, p_value and novel.
"""

import argparse
import io
import os
from pathlib import Path
from typing import Any

import numpy as np
import ray

# Samples that go through the graph together, which bounds its memory.
BATCH = 512


def as_input(samples: Any) -> Any:
    """From gpnd's arrays, whose channels come last, to the graph's."""
    if samples.ndim == 2:
        return samples.astype(np.float32)
    white = np.iinfo(samples.dtype).max if samples.dtype in (np.uint8, np.uint16) else 1
    images = samples[:, None] if samples.ndim == 3 else samples.transpose(0, 3, 1, 2)
    return images.astype(np.float32) / np.float32(white)


class Graph:
    def __init__(self, model: bytes) -> None:
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self.session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
        self.threshold = float(self.session.get_modelmeta().custom_metadata_map["threshold"])

    def score(self, samples: Any) -> tuple[Any, Any, Any]:
        # The graph checks nothing, and NaN would pass as normal.
        if not np.isfinite(samples).all():
            raise ValueError("a value is NaN or infinite")
        batches = np.array_split(samples, len(samples) // BATCH + 1)
        results = [self.session.run(["score", "p_value"], {"input": as_input(batch)}) for batch in batches]
        scores, p_values = np.concatenate(results, axis=1)
        return scores, p_values, scores > self.threshold


class Model:
    def __init__(self, model: bytes) -> None:
        import gpnd

        os.environ["RAYON_NUM_THREADS"] = "1"
        self.detector = gpnd.Detector.from_bytes(model)

    def score(self, samples: Any) -> tuple[Any, Any, Any]:
        scores = self.detector.score(samples, progress=False)
        return scores.score, scores.p_value, scores.is_novel


class Scorer:
    """One of Ray's workers, which has one core. It loads the model once, and then takes a shard at a time."""

    def __init__(self, model: bytes, is_graph: bool) -> None:
        self.model = Graph(model) if is_graph else Model(model)

    def __call__(self, shard: dict[str, Any]) -> dict[str, Any]:
        path, samples = shard["path"][0], np.load(io.BytesIO(shard["bytes"][0]))
        try:
            scores, p_values, novel = self.model.score(samples)
        except ValueError as error:
            raise ValueError(f"{path}: {error}") from error
        ids = np.arange(len(samples))
        return {"shard": np.full(len(samples), path), "id": ids, "score": scores, "p_value": p_values, "novel": novel}


def score_archive(model: Path, archive: str, results: str) -> None:
    shards = ray.data.read_binary_files(archive, include_paths=True, file_extensions=["npy"])
    arguments = model.read_bytes(), model.suffix == ".onnx"
    shards.map_batches(Scorer, fn_constructor_args=arguments, batch_size=1).write_csv(results, mode="error")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model", type=Path)
    parser.add_argument("archive")
    parser.add_argument("results")
    arguments = parser.parse_args()
    score_archive(arguments.model, arguments.archive, arguments.results)
