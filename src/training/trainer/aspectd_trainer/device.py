"""Chooses where, and in what precision, the matrix products run."""

import torch

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")


def has_bfloat16() -> bool:
    if DEVICE.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    # Without these instructions bf16 is emulated, and slower than fp32.
    return torch.cpu._is_avx512_bf16_supported()


def mixed_precision(is_int8: bool = False) -> torch.autocast:
    """What int8 products leave over stays in fp32."""
    return torch.autocast(DEVICE.type, torch.bfloat16, enabled=has_bfloat16() and not is_int8)


def describe(is_int8: bool = False) -> str:
    return f"{DEVICE.type}, {'int8' if is_int8 else 'bf16' if has_bfloat16() else 'fp32'}"
