"""The served generator, beside `generate` of `transformers` on the same cores.

Both have the weights of one training: aspectd as it serves them, in int8, and PyTorch in fp32.
"""

import json
import subprocess
from pathlib import Path
from xml.etree import ElementTree

from workload import ASPECTD, PROJECT, analyze, cache, find, main, with_transformers

# As many records as the comparison of kinds trains on.
RECORDS = {"train": 857, "dev": 100}


def trained(data: Path) -> Path:
    """Repeating the command resumes the training, or skips it."""
    folder = cache() / "train/generator-bench"
    folder.mkdir(parents=True, exist_ok=True)
    for name, count in RECORDS.items():
        [file] = find(data, f"xabsa/gold-en-{name}.txt")
        (folder / f"{name}.txt").write_text("\n\n".join(file.read_text().split("\n\n")[:count]))
    recipe = [str(PROJECT / "config/recipes/generator.toml"), "--encoder", "google/flan-t5-small"]
    folders = [f"--data={folder}", f"--work={folder}/work", f"--out={folder}/bundle"]
    if not (folder / "bundle/manifest.json").exists():
        subprocess.run([ASPECTD, "train", *recipe, *folders], check=True, stdout=subprocess.DEVNULL)
    return folder


def speed(data: Path) -> None:
    """flan-t5-small on the English Rest16 test sentences; neither side's loading is counted"""
    folder = trained(data)
    [file] = find(data, "semeval2016/restaurants-en-test.xml")
    texts = [text.text for text in ElementTree.parse(file).iter("text") if text.text]
    stage = max((folder / "work").glob("*/done"), key=lambda done: done.stat().st_mtime).parent
    seconds = json.loads(with_transformers("generate", stage, texts).output)["seconds"]
    for size, taken in seconds.items():
        print(f"generate, batches of {size}: {len(texts) / taken:.0f} sentences/s")
    records = [{"text": text, "lang": "en"} for text in texts]
    for decoding in ("constrained", "free"):
        flags = [f"--model={folder}/bundle", f"--decoding={decoding}"]
        taken = analyze(records, *flags).seconds - analyze(records[:1], *flags).seconds
        times = min(seconds.values()) / taken
        print(f"aspectd, {decoding}: {len(texts) / taken:.0f} sentences/s, {times:.1f} × the best")


if __name__ == "__main__":
    main([speed])
