"""A peer: the encoder alone, a worker a core. Tokenising and decoding are outside the clock.

Takes a runtime's name, a graph and a batch's tokens as arguments, and a JSON list of reviews on
standard input.
"""

import json
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from tagging import Floats, Inputs, Tagging, spans, token_counts
from workload import CORES

Run = Callable[[Inputs], Floats]


def on_onnx_runtime(graph: str) -> Run:
    """Each thread gets a session, so that none waits for another's allocator."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    own = threading.local()

    def run(inputs: Inputs) -> Floats:
        if not hasattr(own, "session"):
            own.session = onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
        return np.asarray(own.session.run(None, inputs)[0])

    return run


def on_openvino(graph: str) -> Run:
    """It chooses the precision itself: bf16 where the CPU has it."""
    import openvino

    model = openvino.Core().compile_model(graph, "CPU", {"NUM_STREAMS": CORES})
    own = threading.local()

    def run(inputs: Inputs) -> Floats:
        if not hasattr(own, "request"):
            own.request = model.create_infer_request()
        return np.asarray(own.request.infer(inputs)[0])

    return run


def on_ctranslate2(folder: str) -> Run:
    import ctranslate2

    encoder = ctranslate2.Encoder(folder, compute_type="int8", inter_threads=CORES, intra_threads=1)
    head = dict(np.load(f"{folder}/head.npz"))

    def run(inputs: Inputs) -> Floats:
        ids, lengths = (ctranslate2.StorageView.from_array(inputs[it]) for it in ("ids", "lengths"))
        hidden = np.asarray(encoder.forward_batch(ids, lengths).last_hidden_state)
        return np.asarray(hidden @ head["weight"] + head["bias"])

    return run


RUNTIMES = {"onnxruntime": on_onnx_runtime, "openvino": on_openvino, "ctranslate2": on_ctranslate2}


def main(runtime: str, graph: str, batch_tokens: str) -> None:
    run, texts, tagging = RUNTIMES[runtime](graph), json.load(sys.stdin), Tagging()
    prepare = tagging.ids if runtime == "ctranslate2" else tagging.inputs
    batches = tagging.batches(texts, int(batch_tokens))
    logits: list[Floats] = []
    seconds = 0.0
    with ThreadPoolExecutor(CORES) as pool:
        list(pool.map(run, [prepare(batches[-1])] * 4 * CORES))
        # The vectors of all the batches at once would swell the peak memory.
        step = 16_000 * CORES // int(batch_tokens)
        for first in range(0, len(batches), step):
            inputs = [prepare(batch) for batch in batches[first : first + step]]
            started = time.perf_counter()
            logits += pool.map(run, inputs)
            seconds += time.perf_counter() - started
            del inputs
    found = spans(texts, batches, logits)
    print(json.dumps({"seconds": seconds, "tokens": token_counts(batches), "spans": found}))


if __name__ == "__main__":
    main(*sys.argv[1:])
