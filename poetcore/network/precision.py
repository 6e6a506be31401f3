"""Chooses the device, and the cheaper arithmetic that it has."""

import logging
import platform

import torch
from torch import Tensor, nn

from poetcore.errors import InputError

log = logging.getLogger(__name__)


def _gpu_fault() -> str:
    """Why a GPU that torch finds cannot be used, such as a build with no code for one so old."""
    try:
        torch.ones(1, device="cuda").add(1).item()
    except RuntimeError as error:
        cause = str(error).partition("\n")[0]
        return f"torch {torch.__version__} cannot run on this GPU ({cause})."
    return ""


def best_device(name: str | None = None) -> torch.device:
    """The named device, or else a GPU that works, or else the CPU."""
    # cuDNN's attention makes a plan for each new shape, and ours change at every step.
    torch.backends.cuda.enable_cudnn_sdp(False)
    if name and name != "cuda":
        return torch.device(name)
    found = torch.cuda.is_available()
    fault = _gpu_fault() if found else "torch finds no GPU."
    if fault and name:
        raise InputError(f"CUDA was asked for, and {fault}")
    if fault and found:
        log.warning("The CPU is used, as %s To use the GPU, install a build that fits it.", fault)
    return torch.device("cpu" if fault else "cuda")


def is_x86(device: torch.device) -> bool:
    """torch's packed int8 and float16 products are for these alone."""
    return device.type == "cpu" and platform.machine() in ("x86_64", "AMD64")


def fastest_float(device: torch.device) -> torch.dtype:
    """bfloat16 is several times as fast as float32 where it is native, and slower elsewhere."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if native else torch.float32


def fast_arithmetic(device: torch.device) -> torch.autocast:
    kind = fastest_float(device)
    return torch.autocast(device.type, kind, enabled=kind != torch.float32)


def recur(gru: nn.GRU, inputs: Tensor, hidden: Tensor | None = None) -> tuple[Tensor, Tensor]:
    """In the weights' own type. Autocast gives cuDNN float16, where small gradients vanish."""
    with torch.autocast("cuda", enabled=False):
        outputs, hidden_after = gru(inputs.to(next(gru.parameters()).dtype), hidden)
    return outputs, hidden_after
