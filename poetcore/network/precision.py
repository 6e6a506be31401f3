"""Where the processor multiplies bfloat16 itself, that is several times as fast as float32."""

import torch


def fastest_float(device: torch.device) -> torch.dtype:
    """bfloat16 only where it is native: emulated, it is slower than float32."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if native else torch.float32
