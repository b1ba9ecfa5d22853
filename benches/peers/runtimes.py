"""Every way in which PyTorch, ONNX Runtime and OpenVINO can run a module on a batch."""

# ruff: noqa: E402
import copy
import io
import os
import sys
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import NamedTuple

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
# OpenVINO uses a stub when this package cannot be imported.
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]

import onnxruntime
import openvino
import torch
from torch import Tensor, nn

LAYOUTS = {"NCHW": torch.contiguous_format, "NHWC": torch.channels_last}
HAS_BF16 = "BF16" in openvino.Core().get_property("CPU", "OPTIMIZATION_CAPABILITIES")
PRECISIONS = {"f32": torch.float32} | ({"bf16": torch.bfloat16} if HAS_BF16 else {})
VERSIONS = f"PyTorch {torch.__version__}, ONNX Runtime {onnxruntime.__version__}, OpenVINO {openvino.__version__}"
PROCESSOR = openvino.Core().get_property("CPU", "FULL_DEVICE_NAME").strip()

# Gives the module's last output for the first part of the batch.
Run = Callable[[], object]


class Variant(NamedTuple):
    peer: str
    precision: str
    settings: str


def variants(module: nn.Module, batch: Tensor, part_sizes: list[int], threads: int) -> Iterator[tuple[Variant, Run]]:
    """The batch goes through in parts. In throughput mode each thread takes parts of its own."""
    for size in part_sizes:
        parts = list(batch.split(size))
        graph, model = onnx_graph(module, parts[0]), openvino_model(module, parts[0])
        for mode, streams in modes(len(parts), threads).items():
            settings = f"batch {size}, {mode}"
            yield Variant("ONNX Runtime", "f32", settings), onnx_runtime(graph, parts, threads, streams)
            for precision, dtype in PRECISIONS.items():
                yield Variant("OpenVINO", precision, settings), open_vino(model, parts, threads, mode, precision)
                for name, layout in LAYOUTS.items():
                    run = pytorch(module, parts, streams, dtype, layout)
                    yield Variant("PyTorch", precision, f"{settings}, {name}"), run


def modes(parts: int, threads: int) -> dict[str, int]:
    """With how many parts each works on at once."""
    return {"latency": 1} | ({"throughput": threads} if parts >= threads else {})


def in_streams(call: Callable[[Tensor], object], parts: list[Tensor], streams: int) -> Run:
    if streams == 1:
        return lambda: [call(part) for part in parts][0]
    # PyTorch's thread count is each calling thread's own.
    pool = ThreadPoolExecutor(streams, initializer=torch.set_num_threads, initargs=(1,))
    return lambda: list(pool.map(call, parts))[0]


def pytorch(
    module: nn.Module, parts: list[Tensor], streams: int, dtype: torch.dtype, layout: torch.memory_format
) -> Run:
    module = copy.deepcopy(module).to(dtype=dtype, memory_format=layout)
    parts = [part.to(dtype=dtype, memory_format=layout) for part in parts]
    return in_streams(torch.inference_mode()(lambda part: module(part)[-1].float()), parts, streams)


def onnx_graph(module: nn.Module, example: Tensor) -> bytes:
    graph = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(module, (example,), graph, input_names=["input"], dynamo=False)
    return graph.getvalue()


def onnx_runtime(graph: bytes, parts: list[Tensor], threads: int, streams: int) -> Run:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads // streams
    session = onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
    return in_streams(lambda part: session.run(None, {"input": part.numpy()})[-1], parts, streams)


def openvino_model(module: nn.Module, example: Tensor) -> openvino.Model:
    """Straight from PyTorch, which keeps attention one operation."""
    with warnings.catch_warnings(action="ignore"):
        return openvino.convert_model(torch.export.export(module, (example,)), input=[list(example.shape)])


def open_vino(model: openvino.Model, parts: list[Tensor], threads: int, mode: str, precision: str) -> Run:
    settings = {
        "PERFORMANCE_HINT": mode.upper(),
        "INFERENCE_PRECISION_HINT": precision,
        "INFERENCE_NUM_THREADS": threads,
    }
    queue = openvino.AsyncInferQueue(openvino.Core().compile_model(model, "CPU", settings))
    outputs = {}
    queue.set_callback(lambda request, index: outputs.update({index: request.output_tensors[-1].data.copy()}))

    def in_queue() -> object:
        for index, part in enumerate(parts):
            queue.start_async(part.numpy(), index, share_inputs=True)
        queue.wait_all()
        return outputs[0]

    return in_queue if mode == "throughput" else in_streams(partial(at_once, queue[0]), parts, 1)


def at_once(request: openvino.InferRequest, part: Tensor) -> object:
    return request.infer(part.numpy(), share_inputs=True, share_outputs=True).to_tuple()[-1].copy()
