"""The bundled student as a user would run it on stock ONNX Runtime: fp32, or dynamic int8."""

import json
import logging
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from numpy.typing import NDArray
from onnx import TensorProto, numpy_helper
from onnxruntime.quantization import QuantType, quantize_dynamic
from tokenizers import Tokenizer
from workload import BUNDLE


def fp32_graph() -> onnx.ModelProto:
    """The GPU graph has the fused operators that ONNX Runtime's transformer optimiser makes."""
    model = onnx.load(BUNDLE / "gpu.onnx")
    for weight in model.graph.initializer:
        if weight.data_type == TensorProto.FLOAT16:
            values = numpy_helper.to_array(weight).astype(np.float32)
            weight.CopyFrom(numpy_helper.from_array(values, weight.name))
    for node in model.graph.node:
        if node.op_type == "Cast":
            node.op_type = "Identity"
            del node.attribute[:]
    return model


def dynamic_int8_graph() -> bytes:
    logging.disable(logging.WARNING)
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "int8.onnx")
        options = {"DefaultTensorType": TensorProto.FLOAT}
        quantize_dynamic(fp32_graph(), file, weight_type=QuantType.QInt8, extra_options=options)
        return file.read_bytes()


def token_counts(sentences: list[str]) -> list[int]:
    tokenizer = Tokenizer.from_file(str(BUNDLE / "tokenizer.json"))
    tokenizer.no_padding()
    tokenizer.no_truncation()
    # A sentence has a control token at each end, and a stock stack cuts a long one short.
    longest = json.loads((BUNDLE / "manifest.json").read_text())["window_tokens"]
    encodings = tokenizer.encode_batch(sentences, add_special_tokens=False)
    return [min(len(encoding.ids) + 2, longest) for encoding in encodings]


def sorted_batches(lengths: list[int], batch_tokens: int) -> list[NDArray[np.int32]]:
    batches: list[list[int]] = [[]]
    for length in sorted(lengths):
        if batches[-1] and (len(batches[-1]) + 1) * length > batch_tokens:
            batches.append([])
        batches[-1].append(length)
    return [np.array(batch, np.int32) for batch in batches]


def seconds(graph: bytes, lengths: list[int], workers: int, threads: int, tokens: int) -> float:
    """Times the encoder alone. Its speed does not depend on the values, so they are random."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
    width = session.get_inputs()[0].shape[-1]
    vectors = np.random.default_rng(0).standard_normal((tokens, width), np.float32)

    def run(batch: NDArray[np.int32]) -> None:
        words = vectors[: len(batch) * batch[-1]].reshape(len(batch), batch[-1], width)
        session.run(None, {"words": words, "lengths": batch})

    batches = sorted_batches(lengths, tokens)
    with ThreadPoolExecutor(workers) as pool:
        list(pool.map(run, batches[-4:]))
        started = time.perf_counter()
        list(pool.map(run, batches))
        return time.perf_counter() - started
