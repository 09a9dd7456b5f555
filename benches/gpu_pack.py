"""Packs aspectd, ONNX Runtime's WebGPU build and a model for `gpu_check.py`, in under 64 MiB."""

import gzip
import hashlib
import json
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
import unicodedata
from pathlib import Path

from workload import ASPECTD, BUNDLE, PROJECT, cache

LIMIT = 64 << 20
SMALL = 500_000
LONGEST_PIECE = 24


def pack_binary(out: Path) -> None:
    """The models and corpora inside it are blanked. The check needs none but the pack's own."""
    subprocess.run(["strip", "-o", out, ASPECTD], check=True)
    binary = out.read_bytes()
    for file in [*PROJECT.glob("models/*/*"), *PROJECT.glob("src/core/meaning/*.bin")]:
        if file.is_file() and file.stat().st_size > SMALL:
            binary = binary.replace(file.read_bytes(), bytes(file.stat().st_size))
    out.write_bytes(binary)


def pack_libraries(out: Path) -> None:
    out.mkdir()
    # This installs the library, whether or not it then finds a GPU.
    subprocess.run([ASPECTD, "analyze", "--device=webgpu"], input=b"", capture_output=True)
    runtime = max(cache().glob("onnxruntime-webgpu-*/onnxruntime/capi/libonnxruntime.so.*"))
    shutil.copy(runtime, out / "libonnxruntime.so")
    programs = Path(subprocess.check_output(PROJECT / "scripts/programs", text=True).strip())
    shutil.copy(programs.parent / "vulkan/libvulkan.so.1", out)
    needed = subprocess.check_output(["ldd", ASPECTD], text=True)
    for library in re.findall(r"=> (\S+/lib(?:ssl|crypto|z)\.so\S*)", needed):
        shutil.copy(library, out)


def pack_model(out: Path, texts: list[str]) -> None:
    """The vectors of pieces that no text holds are blanked, so that they take no room."""
    shutil.copytree(BUNDLE, out)
    texts = texts + [golden["text"] for golden in json.loads((out / "golden.json").read_text())]
    words = set(unicodedata.normalize("NFKC", " ".join(texts)).lower().split())
    parts = {
        word[start : start + length]
        for word in words
        for start in range(len(word))
        for length in range(LONGEST_PIECE)
    }
    pieces = json.loads((out / "tokenizer.json").read_text())["model"]["vocab"]
    table = bytearray((out / "words.q4").read_bytes())
    row = len(table) // len(pieces)
    for id, (piece, _) in enumerate(pieces):
        if piece.lstrip("▁").lower() not in parts and not piece.startswith("<"):
            table[id * row : (id + 1) * row] = bytes(row)
    (out / "words.q4").write_bytes(table)
    manifest = json.loads((out / "manifest.json").read_text())
    manifest["files"]["words.q4"] = hashlib.sha256(table).hexdigest()
    (out / "manifest.json").write_text(json.dumps(manifest))


def main(archive: Path) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        labelled = gzip.decompress((PROJECT / "models/corpus/dev-plain.jsonl.gz").read_bytes())
        (folder / "sentences.jsonl").write_bytes(labelled)
        pack_model(folder / "model", [json.loads(line)["text"] for line in labelled.splitlines()])
        pack_binary(folder / "aspectd")
        pack_libraries(folder / "lib")
        shutil.copy(PROJECT / "benches/gpu_check.py", folder / "check.py")
        folder.chmod(0o755)
        with tarfile.open(archive, "w:xz", preset=3) as packed:
            packed.add(folder, "gpu-check")
    size = archive.stat().st_size
    print(f"{archive}: {size / 2**20:.1f} MiB")
    if size > LIMIT:
        raise SystemExit("that is more than 64 MiB")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
