"""The backward and forward GRU decoders, which share one embedding and output layer.

With only cues in its memory, the forward decoder is stage 1's forward language model. With
earlier lines as well, it is stage 3's HieAS2S decoder. So every training step serves both.
"""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from poetcore.network.conditions import Style
from poetcore.network.memory import Encoder, Memory, RelationBias
from poetcore.network.vocabulary import START
from poetcore.prosody.forms import FORMS, MAX_LINES, MAX_WIDTH, Form, LineType
from poetcore.prosody.rhymes import LEVEL_GROUPS

EMBEDDING_STD = 0.06
_INPUT_SCALE = 8.0


@dataclass(frozen=True)
class Dimensions:
    tokens: int
    dim: int = 256
    heads: int = 4
    layers: int = 2


class Attention(nn.Module):
    """Equations 9 and 10, with dot-product scores in place of equation 11."""

    def __init__(self, dim: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.query = nn.Sequential(nn.LayerNorm(dim), nn.Linear(dim, dim))
        self.output = nn.Linear(dim, dim)

    def forward(self, states: Tensor, memory: Memory, bias: Tensor) -> Tensor:
        """states [rows, steps, dim], with each poem's rows together."""
        poems, dim = len(memory.entries), states.shape[-1]
        queries = self.query(states).view(poems, -1, self.heads, dim // self.heads).transpose(1, 2)
        keys, values = torch.unflatten(memory.entries, -1, (2, self.heads, -1)).permute(
            2, 0, 3, 1, 4
        )
        context = functional.scaled_dot_product_attention(queries, keys, values, bias)
        read: Tensor = self.output(context.transpose(1, 2).reshape(states.shape))
        return read


class Layer(nn.Module):
    def __init__(self, size: Dimensions, attends: bool) -> None:
        super().__init__()
        dim = size.dim
        self.norm = nn.LayerNorm(dim)
        self.gru = nn.GRU(dim, dim, batch_first=True)
        self.attention = Attention(dim, size.heads) if attends else None
        self.feed_forward = nn.Sequential(
            nn.LayerNorm(dim), nn.Linear(dim, 4 * dim), nn.GELU(), nn.Linear(4 * dim, dim)
        )

    def forward(
        self, states: Tensor, hidden: Tensor | None, memory: Memory | None, bias: Tensor | None
    ) -> tuple[Tensor, Tensor]:
        outputs, new_hidden = self.gru(self.norm(states), hidden)
        states = states + outputs
        if self.attention:
            states = states + self.attention(states, memory, bias)
        return states + self.feed_forward(states), new_hidden


class Decoder(nn.Module):
    def __init__(self, size: Dimensions, layers: int, attends: bool) -> None:
        super().__init__()
        self.layers = nn.ModuleList(Layer(size, attends) for _ in range(layers))
        self.output = nn.Sequential(nn.LayerNorm(size.dim), nn.Linear(size.dim, size.dim))

    def forward(
        self,
        inputs: Tensor,
        hidden: Tensor | None = None,
        memory: Memory | None = None,
        bias: Tensor | None = None,
    ) -> tuple[Tensor, Tensor]:
        """inputs [rows, steps, dim]; hidden [layers, rows, dim]. Returns the same two shapes."""
        new_hidden = []
        for index, layer in enumerate(self.layers):
            before = None if hidden is None else hidden[index : index + 1]
            inputs, after = layer(inputs, before, memory, bias)
            new_hidden.append(after)
        return self.output(inputs), torch.cat(new_hidden)


class Setting(nn.Module):
    """Tells a decoder where it is in the poem and what is wanted there."""

    def __init__(self, dim: int) -> None:
        super().__init__()
        self.line = nn.Embedding(len(FORMS) * MAX_LINES, dim)
        self.tone = nn.Embedding((len(LineType) + 1) * MAX_WIDTH, dim)
        self.place = nn.Embedding(MAX_WIDTH, dim)
        self.rhyme = nn.Embedding(len(LEVEL_GROUPS) + 1, dim)
        self.style = nn.Embedding(len(Style), dim)
        for table in self.parameters():
            nn.init.normal_(table, std=0.1)

    def forward(
        self, form: Form, lines: Tensor, types: Tensor, rhymes: Tensor, styles: Tensor
    ) -> Tensor:
        """Four tensors that broadcast to one shape → [*shape, width, dim]."""
        places = line_places(form, lines.device)
        form_number = list(FORMS).index(form.name)
        whole_line = (
            self.line(form_number * MAX_LINES + lines) + self.rhyme(rhymes) + self.style(styles)
        )
        by_place = self.place(places) + self.tone(types[..., None] * MAX_WIDTH + places)
        setting: Tensor = whole_line[..., None, :] + by_place
        return setting


def line_places(form: Form, device: torch.device) -> Tensor:
    """A five-character line takes the last five places, as its tones do."""
    return torch.arange(MAX_WIDTH - form.width, MAX_WIDTH, device=device)


class PoemNetwork(nn.Module):
    def __init__(self, size: Dimensions) -> None:
        super().__init__()
        self.size = size
        self.embedding = nn.Embedding(size.tokens, size.dim)
        self.output_bias = nn.Parameter(torch.zeros(size.tokens))
        self.setting = Setting(size.dim)
        self.encoder = Encoder(size.dim)
        self.relation_bias = RelationBias(size.heads)
        self.forward_decoder = Decoder(size, size.layers, attends=True)
        self.backward_decoder = Decoder(size, layers=1, attends=False)
        nn.init.normal_(self.embedding.weight, std=EMBEDDING_STD)

    @property
    def device(self) -> torch.device:
        return self.output_bias.device

    def embed(self, tokens: Tensor) -> Tensor:
        vectors: Tensor = self.embedding(tokens)
        return vectors * _INPUT_SCALE

    def logits(self, states: Tensor) -> Tensor:
        return functional.linear(states, self.embedding.weight, self.output_bias)

    def remember_cues(self, cues: Tensor) -> Memory:
        """cues [poems, length, 2], from `pack_cues`."""
        return self.encoder.cues(self.embed(cues[..., 0]), cues[..., 1])

    def remember_lines(self, lines: Tensor, first_line: int) -> Memory:
        """lines [poems, lines, width]."""
        return self.encoder.verse(self.embed(lines), first_line)

    def read_forward(self, form: Form, lines: Tensor, setting: Tensor, cues: Tensor) -> Tensor:
        """Teacher forcing: lines [poems, lines, width] → the state that predicts each character."""
        memory = self.remember_cues(cues).extend(self.remember_lines(lines[:, :-1], 0))
        numbers = torch.arange(form.lines, device=self.device).repeat_interleave(form.width)
        places = line_places(form, self.device).repeat(form.lines)
        bias = self.relation_bias(memory.slots, numbers, places)
        inputs = self.embed(functional.pad(lines[..., :-1], (1, 0), value=START)) + setting
        states: Tensor = self.forward_decoder(inputs.flatten(0, 1), None, memory, bias)[0]
        return states.view_as(inputs)

    def read_backward(self, heads: Tensor, setting: Tensor) -> Tensor:
        """Read the heads of lines, [rows, length], from right to left.

        Returns the states that predict heads[:, :-1], in reading order: [rows, length - 1, dim].
        """
        inputs = self.embed(heads[:, 1:]) + setting[:, : heads.shape[1] - 1]
        states: Tensor = self.backward_decoder(inputs.flip(1))[0]
        return states.flip(1)
