"""Translates lines with a Hugging Face sequence-to-sequence model."""

import json
from dataclasses import dataclass
from pathlib import Path

import torch
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

from .device import DEVICE
from .pretrained import SourceError
from .progress import Progress

BATCH_LINES = 32


@dataclass
class TranslateJob:
    model: str
    prompt: str
    lines: list[str]
    out: str


@torch.no_grad()
def translate(job: TranslateJob) -> None:
    try:
        tokenizer = AutoTokenizer.from_pretrained(job.model)
        model = AutoModelForSeq2SeqLM.from_pretrained(job.model).to(DEVICE)
    except (OSError, ValueError) as error:
        raise SourceError(f"cannot load {job.model} as a translator: {error}") from error
    by_length = sorted(job.lines, key=len)
    translations: dict[str, str] = {}
    bar = Progress(job.model, len(by_length), 0, "line")
    for start in range(0, len(by_length), BATCH_LINES):
        lines = by_length[start : start + BATCH_LINES]
        inputs = tokenizer([job.prompt + line for line in lines], padding=True, return_tensors="pt")
        limit = 2 * inputs["input_ids"].shape[1] + 16
        outputs = model.generate(**inputs.to(DEVICE), max_new_tokens=limit, do_sample=False)
        for line, ids in zip(lines, outputs.tolist(), strict=True):
            # A translation that never ended is cut short or looping. An empty one is dropped.
            has_ended = tokenizer.eos_token_id in ids[1:]
            text = str(tokenizer.decode(ids, skip_special_tokens=True))
            translations[line] = text if has_ended else ""
        bar.advance(len(lines))
    bar.close()
    Path(job.out).write_text(json.dumps([translations[line] for line in job.lines]))
