"""The backbone in the peers' own int8, and what that does to scores."""

import logging
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import runtimes
import torch
from backbone import SIDE, Backbone, standardised
from PIL import Image
from runtimes import Run, Variant
from torch import Tensor

# So many photographs calibrate the quantisation and give the normal patches, and so many others are scored.
NORMAL, SCORED = 8, 24


class Quantised:
    """ONNX Runtime's dynamic quantisation, and OpenVINO's after calibration by NNCF, each with its settings for a
    transformer."""

    def __init__(self, folder: str, threads: int) -> None:
        import nncf
        from onnxruntime.quantization import quantize_dynamic

        logging.disable(logging.WARNING)
        files = sorted(Path(folder).iterdir())[: NORMAL + SCORED]
        pixels = np.stack([Image.open(file).convert("RGB").resize((SIDE, SIDE)) for file in files])
        self.frames, self.threads = list(standardised(torch.tensor(pixels) / 255).split(1)), threads
        self.exact = Backbone().eval()
        with tempfile.TemporaryDirectory() as scratch:
            source, target = Path(scratch, "f32.onnx"), Path(scratch, "int8.onnx")
            source.write_bytes(runtimes.onnx_graph(self.exact, self.frames[0]))
            quantize_dynamic(source, target, op_types_to_quantize=["MatMul"], per_channel=True)
            self.graph = target.read_bytes()
        calibration = nncf.Dataset([frame.numpy() for frame in self.frames[:NORMAL]])
        model = runtimes.openvino_model(self.exact, self.frames[0])
        self.model = nncf.quantize(model, calibration, model_type=nncf.ModelType.TRANSFORMER, subset_size=NORMAL)

    def variants(self, parts: list[Tensor]) -> Iterator[tuple[Variant, Run]]:
        for mode, streams in runtimes.modes(len(parts), self.threads).items():
            run = runtimes.onnx_runtime(self.graph, parts, self.threads, streams)
            yield Variant("ONNX Runtime", "int8", mode), run
            for others in runtimes.PRECISIONS:
                run = runtimes.open_vino(self.model, parts, self.threads, mode, others)
                yield Variant("OpenVINO", "int8", f"{mode}, the rest in {others}"), run

    def errors(self) -> dict[str, float]:
        """How far each peer moves the scores, as a root mean square, in their standard deviations."""
        frame = self.frames[0].clone()

        def scores(run: Callable[[], object]) -> Tensor:
            """The logarithm of the mean distance from the five worst patches to their nearest normal ones."""
            patches = []
            for source in self.frames:
                frame.copy_(source)
                patches.append(torch.nn.functional.normalize(torch.as_tensor(run())[0], dim=-1))
            normal = torch.cat(patches[:NORMAL])
            return torch.stack([torch.cdist(it, normal).amin(1).topk(5).values.mean().log() for it in patches[NORMAL:]])

        exact = scores(torch.inference_mode()(lambda: self.exact(frame)[-1]))
        runs = {variant.peer: run for variant, run in self.variants([frame])}
        return {peer: float((scores(run) - exact).square().mean().sqrt() / exact.std()) for peer, run in runs.items()}
