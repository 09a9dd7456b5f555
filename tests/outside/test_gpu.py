"""All that can be checked of the GPU path without a GPU. WebGPU runs on Mesa's software driver."""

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


def widened():
    model = onnx.load(BUNDLE / "gpu.onnx")
    for weight in model.graph.initializer:
        if weight.data_type == TensorProto.FLOAT16:
            values = numpy_helper.to_array(weight).astype(np.float32)
            weight.CopyFrom(numpy_helper.from_array(values, weight.name))
    for cast in (node for node in model.graph.node if node.op_type == "Cast"):
        cast.attribute[0].i = TensorProto.FLOAT
    return model


def rounded_after_each_operator(model):
    """A CPU has few fp16 kernels, so it would keep the values between operators in fp32."""
    nodes = list(model.graph.node)
    del model.graph.node[:]
    for node in nodes:
        casts, name = [], node.output[0]
        if node.op_type != "Shape":
            node.output[0] = f"{name}.whole"
            casts = [
                helper.make_node("Cast", node.output[:1], [f"{name}.half"], to=TensorProto.FLOAT16),
                helper.make_node("Cast", [f"{name}.half"], [name], to=TensorProto.FLOAT),
            ]
        model.graph.node.extend([node, *casts])
    return model


def test_the_fp16_graph_agrees_with_fp32_and_mostly_with_int8(binary, tmp_path):
    whole, _ = analyze(binary, on_the_cpu(widened(), tmp_path / "fp32"))
    half, _ = analyze(binary, on_the_cpu(onnx.load(BUNDLE / "gpu.onnx"), tmp_path / "fp16"))
    assert half == pytest.approx(whole, abs=0.01)
    rounding = rounded_after_each_operator(widened())
    rounded, _ = analyze(binary, on_the_cpu(rounding, tmp_path / "rounded"))
    assert rounded != whole and rounded == pytest.approx(whole, abs=0.01)
    int8, _ = analyze(binary, BUNDLE)
    assert len(int8.keys() & half.keys()) >= 0.8 * max(len(int8), len(half))


def with_room_for(model, most, axis):
    """Fails for more windows (axis 0) or longer ones (1), by looking their number up in a table."""
    model.graph.initializer.append(numpy_helper.from_array(np.zeros(most + 1, np.float32), "room"))
    next(node for node in model.graph.node if "logits" in node.output).output[0] = "scores"
    model.graph.node.extend(
        [
            helper.make_node("Shape", ["words"], ["count"], start=axis, end=axis + 1),
            helper.make_node("Gather", ["room", "count"], ["zero"]),
            helper.make_node("Add", ["scores", "zero"], ["logits"]),
        ]
    )
    return model


def test_batches_shrink_when_the_device_cannot_take_them_and_no_review_fails(binary, tmp_path):
    model = onnx.load(BUNDLE / "gpu.onnx")
    expected, _ = analyze(binary, on_the_cpu(model, tmp_path / "roomy"))
    found, log = analyze(binary, on_the_cpu(with_room_for(model, 1, 0), tmp_path / "cramped"))
    assert found == pytest.approx(expected, abs=0.01)
    assert "batches are now smaller" in log


def test_a_device_with_no_room_for_a_long_sentence_is_blamed_and_not_the_review(binary, tmp_path):
    bundle = on_the_cpu(with_room_for(onnx.load(BUNDLE / "gpu.onnx"), 80, 1), tmp_path / "cramped")
    command = [binary, "analyze", "--device", "cpu", "--model", bundle, "--text", "good soup " * 45]
    ran = subprocess.run(command, capture_output=True, text=True)
    assert ran.returncode == 1 and "the device has failed" in ran.stderr


@pytest.fixture(scope="module")
def gpu_runtime(tmp_path_factory):
    folder = tmp_path_factory.mktemp("onnxruntime-gpu")
    source = (PROJECT / "src/inference/runtime/library.rs").read_text()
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


def test_auto_falls_back_from_a_gpu_that_it_cannot_use_and_says_why(binary, gpu_runtime):
    # The command gets a /dev of its own, with an empty file where the driver's would be.
    mock = 'mount -t tmpfs none /dev && touch /dev/nvidiactl /dev/null && exec "$@"'
    with_a_gpu = ["unshare", "--map-root-user", "--mount", "sh", "-c", mock, "sh"]
    if not shutil.which("unshare") or subprocess.run([*with_a_gpu, "true"]).returncode:
        pytest.skip("this needs user and mount namespaces")
    command = [*with_a_gpu, binary, "analyze", "--device", "auto", "--text", "Great soup."]
    variables = os.environ | {"ORT_DYLIB_PATH": str(gpu_runtime)}
    ran = subprocess.run(command, env=variables, capture_output=True, text=True)
    assert ran.returncode == 0 and json.loads(ran.stdout)["aspects"][0]["term"] == "soup"
    assert re.search("there is a GPU, but the model runs on the CPU.*(libcu|CUDA)", ran.stderr)


def on_webgpu(binary, programs, driver, *arguments):
    vulkan = programs.parent / "vulkan"
    own = {"LD_LIBRARY_PATH": str(vulkan), "ORT_DYLIB_PATH": ""}
    own["VK_DRIVER_FILES"] = str(next(vulkan.glob(driver), "none"))
    command = [binary, *arguments, "--device=webgpu"]
    return subprocess.run(command, env=os.environ | own, capture_output=True, text=True)


def test_webgpu_passes_the_golden_examples_and_scores_as_the_cpu_does(binary, programs):
    scoring = ["eval", "--json", PROJECT / "models/corpus/dev-plain.jsonl.gz"]
    expected = json.loads(subprocess.check_output([binary, *scoring, "--device=cpu"]))
    ran = on_webgpu(binary, programs, "lvp_icd*.json", *scoring)
    assert ran.returncode == 0, ran.stderr
    found = json.loads(ran.stdout)
    assert found != expected
    assert found["mean_f1"] == pytest.approx(expected["mean_f1"], abs=0.5)


def test_webgpu_with_no_driver_says_so_and_does_not_use_the_cpu(binary, programs):
    ran = on_webgpu(binary, programs, "no such driver", "analyze", "--text", "Great soup.")
    assert (ran.returncode, ran.stdout) == (1, "")
    assert re.search("cannot use the device webgpu.*Vulkan", ran.stderr)
