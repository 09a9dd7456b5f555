"""The transformers side of tests/it/kinds.rs. It runs in the trainer's environment."""

import json
import sys
from pathlib import Path

import sentencepiece
import torch
from aspectd_trainer import t5
from transformers import AutoTokenizer, MT5Config, MT5ForConditionalGeneration


def make_tiny_mt5(folder, texts):
    """The files are those of google/mt5-base: no tokenizer.json, no safetensors, a head apart."""
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter([*texts, "English French Spanish Russian Chinese: neutral vg"]),
        model_prefix=folder / "spiece",
        vocab_size=400,
        hard_vocab_limit=False,
        character_coverage=1.0,
        max_sentencepiece_length=6,
        user_defined_symbols=[f"▁<extra_id_{number}>" for number in range(3)],
        pad_id=0,
        eos_id=1,
        unk_id=2,
        bos_id=-1,
        minloglevel=2,
    )
    sizes = dict(vocab_size=416, d_model=96, d_kv=16, d_ff=160, num_layers=2, num_heads=4)
    family = dict(model_type="mt5", tokenizer_class="T5Tokenizer", tie_word_embeddings=False)
    family |= dict(decoder_start_token_id=0, pad_token_id=0, eos_token_id=1)
    torch.manual_seed(0)
    weights = MT5ForConditionalGeneration(MT5Config(**sizes)).state_dict()
    weights = {name: weight.t().contiguous().t() for name, weight in weights.items()}
    torch.save(weights | {"lm_head.weight": torch.randn(416, 96) / 4}, folder / "pytorch_model.bin")
    (folder / "config.json").write_text(json.dumps(sizes | family))
    (folder / "tokenizer_config.json").write_text('{"extra_ids": 0}')


def greedy(stage, texts):
    model = t5.load(stage).eval()
    inputs = AutoTokenizer.from_pretrained(model.name_or_path)(texts, padding=True)
    tensors = {name: torch.tensor(rows) for name, rows in inputs.items()}
    written = model.generate(**tensors, max_new_tokens=32, do_sample=False)[:, 1:].tolist()

    def ended(ids):
        return ids[: ids.index(1) + 1] if 1 in ids else ids

    pairs = [
        [ended(read), ended(wrote)] for read, wrote in zip(inputs.input_ids, written, strict=True)
    ]
    print(json.dumps([type(model).__name__, pairs]))


if __name__ == "__main__":
    {"tiny-mt5": make_tiny_mt5, "greedy": greedy}[sys.argv[1]](
        Path(sys.argv[2]), json.load(sys.stdin)
    )
