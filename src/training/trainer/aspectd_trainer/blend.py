"""Averages a stage's weights with those it started from, which keeps more of what both knew."""

import shutil
from pathlib import Path

from safetensors.numpy import load_file, save_file


def blend(trained: Path, start: Path, share: float, out: Path) -> None:
    weights, earlier = (load_file(folder / "weights.safetensors") for folder in (trained, start))
    # The word table never trains, and a new head has no start.
    for name in weights.keys() & earlier.keys() - {"words"}:
        weights[name] = (1 - share) * weights[name] + share * earlier[name]
    save_file(weights, out / "weights.safetensors")
    shutil.copyfile(trained / "shape.json", out / "shape.json")
