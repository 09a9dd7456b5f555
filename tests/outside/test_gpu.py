"""All that can be checked of the GPU path without a GPU."""

import hashlib
import json
import os
import re
import shutil
import subprocess
import sys

import numpy as np
import onnx
import pytest
from conftest import PROJECT
from onnx import TensorProto, helper, numpy_helper

BUNDLE = PROJECT / "models/default"
REVIEWS = PROJECT / "tests/fixtures/restaurant-reviews.jsonl"

# Each has a CUDA kernel for float16 and float at these versions in docs/OperatorKernels.md of
# ONNX Runtime, at commit 008eeb96. Look an operator up there before you add it here.
OPSETS = {"": 17, "com.microsoft": 1}
ON_CUDA = {
    "": "Add Cast Concat Div Gather LayerNormalization MatMul Mul Pow ReduceMean Relu Reshape "
    "Shape Slice Softmax Sqrt Sub Transpose Unsqueeze",
    "com.microsoft": "Attention BiasGelu FastGelu Gelu SkipLayerNormalization",
}


def on_the_cpu(model, folder):
    """A bundle that runs this graph on the CPU, by the GPU's path through the engine."""
    shutil.copytree(BUNDLE, folder)
    onnx.save(model, folder / "cpu.onnx")
    manifest = json.loads((folder / "manifest.json").read_text())
    manifest["files"]["cpu.onnx"] = hashlib.sha256((folder / "cpu.onnx").read_bytes()).hexdigest()
    (folder / "manifest.json").write_text(json.dumps(manifest))
    return folder


def analyze(binary, bundle):
    command = [binary, "analyze", "--device", "cpu", "--model", bundle, REVIEWS]
    variables = os.environ | {"ASPECTD__MODEL__BATCH_TOKENS": "16384"}
    ran = subprocess.run(command, env=variables, capture_output=True, text=True, check=True)
    events = [json.loads(line) for line in ran.stdout.splitlines()]
    confidences = {
        (event["event_id"], aspect["start"], aspect["end"], aspect["polarity"]): aspect[
            "confidence"
        ]
        for event in events
        for aspect in event["aspects"]
    }
    assert len(confidences) > 20
    return confidences, ran.stderr


def test_each_operator_of_the_gpu_graph_has_a_cuda_kernel():
    model = onnx.load(BUNDLE / "gpu.onnx")
    assert {opset.domain: opset.version for opset in model.opset_import} == OPSETS
    for node in model.graph.node:
        assert node.op_type in ON_CUDA[node.domain].split()


def test_the_fp16_graph_agrees_with_fp32(binary, tmp_path):
    model = onnx.load(BUNDLE / "gpu.onnx")
    half, _ = analyze(binary, on_the_cpu(model, tmp_path / "fp16"))
    for weight in model.graph.initializer:
        if weight.data_type == TensorProto.FLOAT16:
            widened = numpy_helper.to_array(weight).astype(np.float32)
            weight.CopyFrom(numpy_helper.from_array(widened, weight.name))
    for cast in (node for node in model.graph.node if node.op_type == "Cast"):
        cast.attribute[0].i = TensorProto.FLOAT
    whole, _ = analyze(binary, on_the_cpu(model, tmp_path / "fp32"))
    assert half == pytest.approx(whole, abs=0.01)


def test_batches_shrink_when_the_device_cannot_take_them_and_no_review_fails(binary, tmp_path):
    model = onnx.load(BUNDLE / "gpu.onnx")
    expected, _ = analyze(binary, on_the_cpu(model, tmp_path / "roomy"))
    # This looks the count of windows up in a table of two zeros, so only one window fits.
    model.graph.initializer.append(numpy_helper.from_array(np.zeros(2, np.float32), "room"))
    model.graph.node[-1].output[0] = "scores"
    model.graph.node.extend(
        [
            helper.make_node("Shape", ["lengths"], ["count"]),
            helper.make_node("Gather", ["room", "count"], ["zero"]),
            helper.make_node("Add", ["scores", "zero"], ["logits"]),
        ]
    )
    found, log = analyze(binary, on_the_cpu(model, tmp_path / "cramped"))
    assert found == pytest.approx(expected, abs=0.01)
    assert "batches are now smaller" in log


@pytest.fixture(scope="module")
def gpu_runtime(tmp_path_factory):
    folder = tmp_path_factory.mktemp("onnxruntime-gpu")
    source = (PROJECT / "src/model/runtime.rs").read_text()
    version = re.search(r'const VERSION: &str = "(.*)"', source)[1]
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--no-compile"]
    subprocess.run([*pip, "--target", folder, f"onnxruntime-gpu=={version}"], check=True)
    yield folder / f"onnxruntime/capi/libonnxruntime.so.{version}"
    shutil.rmtree(folder)


@pytest.mark.parametrize("device", ["cuda", "tensorrt", "auto"])
def test_the_real_gpu_library_fails_cleanly_or_uses_the_cpu(binary, gpu_runtime, tmp_path, device):
    own = {"ORT_DYLIB_PATH": str(gpu_runtime), "ASPECTD__CACHE_DIR": str(tmp_path)}
    own |= {"ASPECTD__MODEL__GPUS": "2", "ASPECTD__MODEL__GPU_MEMORY_MB": "1000"}
    command = [binary, "analyze", "--device", device, "--text", "Great soup."]
    variables = os.environ | own | {"CUDA_VISIBLE_DEVICES": ""}
    ran = subprocess.run(command, env=variables, capture_output=True, text=True)
    if device == "auto":
        assert ran.returncode == 0 and json.loads(ran.stdout)["aspects"][0]["term"] == "soup"
    else:
        assert (ran.returncode, ran.stdout) == (1, "")
        assert re.search(f"cannot use the device {device}.*(libcu|libnv|CUDA failure)", ran.stderr)
