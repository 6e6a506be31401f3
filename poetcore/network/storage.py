"""A network and its vocabulary as one safetensors file."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

import torch
from safetensors import safe_open
from safetensors.torch import save_file
from torch import Tensor

from poetcore.errors import InputError
from poetcore.network.model import Dimensions, PoemNetwork
from poetcore.network.vocabulary import Vocabulary

_OPTIMIZER = "optimizer."


@dataclass
class Progress:
    """All the training that the weights have had."""

    seconds: float = 0.0
    chars: int = 0


@dataclass
class TrainedNetwork:
    network: PoemNetwork
    vocabulary: Vocabulary
    progress: Progress
    optimizer_state: dict[str, Tensor] = field(default_factory=dict)  # only in a checkpoint

    @classmethod
    def load(cls, path: Path, device: torch.device) -> "TrainedNetwork":
        with safe_open(path, framework="pt") as file:
            about = json.loads(file.metadata()["about"])
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        optimizer_state = {
            name.removeprefix(_OPTIMIZER): tensors.pop(name)
            for name in list(tensors)
            if name.startswith(_OPTIMIZER)
        }
        network = PoemNetwork(Dimensions(**about["dimensions"]))
        network.load_state_dict(tensors)
        vocabulary, progress = Vocabulary(about["vocabulary"]), Progress(**about["progress"])
        return cls(network.to(device), vocabulary, progress, optimizer_state)

    def save(self, path: Path, dtype: torch.dtype = torch.float32) -> None:
        tensors = {name: weight.to(dtype) for name, weight in self.network.state_dict().items()}
        tensors |= {_OPTIMIZER + name: value for name, value in self.optimizer_state.items()}
        about = {
            "dimensions": asdict(self.network.size),
            "vocabulary": self.vocabulary.chars,
            "progress": asdict(self.progress),
        }
        # Renamed into place, so that a kill never leaves half a checkpoint.
        partial = path.with_suffix(".partial")
        on_cpu = {name: tensor.to("cpu", copy=True) for name, tensor in tensors.items()}
        save_file(on_cpu, partial, {"about": json.dumps(about, ensure_ascii=False)})
        partial.chmod(0o644)
        partial.replace(path)


def best_device(name: str | None = None) -> torch.device:
    if name == "cuda" and not torch.cuda.is_available():
        raise InputError("CUDA was asked for, and torch finds no GPU.")
    return torch.device(name or ("cuda" if torch.cuda.is_available() else "cpu"))
