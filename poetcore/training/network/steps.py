"""The steps of the recipe. Each writes files of a bundle's names into a folder."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import nn

from poetcore import bundle as files
from poetcore.bundle import Bundle
from poetcore.errors import InputError
from poetcore.intent import linear
from poetcore.intent.reader import OUTPUTS
from poetcore.network.adapter import Adapter
from poetcore.network.model import Network
from poetcore.network.storage import PARTS, load_network, save_network
from poetcore.reading.reader import Reader
from poetcore.themes.lexicon import Lexicon
from poetcore.themes.subjects import SubjectReader
from poetcore.training.derived import derive
from poetcore.training.network import bert
from poetcore.training.network.adapting import AdaptedNetwork
from poetcore.training.network.critic import teach_critic
from poetcore.training.network.fitting import Schedule
from poetcore.training.network.intent import fit_linear, teach_intent
from poetcore.training.network.language import Mix, teach_writing
from poetcore.training.network.texts import (
    Text,
    read_general_pairs,
    read_labelled_pairs,
    read_own_best,
)
from poetcore.writing.copies import CopyFilter
from poetcore.writing.critic import Verdicts

# Each adapter's file, rank and outputs. The ranks keep the bundle under 90 MB.
ADAPTERS = {
    "writer": (files.WRITER, 48, 0),
    "critic": (files.CRITIC, 24, len(Verdicts._fields)),
    "intent": (files.INTENT, 16, sum(OUTPUTS)),
}
_LABELLED_WEIGHT = 12  # such a pair is drawn this many times as often as a general one
_SAD_WEIGHT = 24  # a mistake hurts most there
_OWN_BEST_WEIGHT = 3


def pair_mix(data: Path, share: float = 1.0) -> Mix:
    """Return the model-written pairs and the writer's best-rated drafts, with their shares."""
    labelled = [(text, request.intent.is_sad) for text, (request, _) in read_labelled_pairs(data)]
    sets = [
        ([text for text, is_sad in labelled if is_sad], _SAD_WEIGHT),
        ([text for text, is_sad in labelled if not is_sad], _LABELLED_WEIGHT),
        (read_general_pairs(data), 1),
        (read_own_best(data), _OWN_BEST_WEIGHT),
    ]
    if not (total := sum(len(texts) * weight for texts, weight in sets)):
        raise InputError(f"{data} has no pairs. Give the repository's data folder as --pairs.")
    return [(texts, share * len(texts) * weight / total) for texts, weight in sets]


@dataclass(frozen=True)
class Steps:
    bundle: Bundle  # gives the vocabulary, the rhyme book and the weights to start from
    data: Path  # holds pairs/, requests/ and ratings/
    device: torch.device

    def __post_init__(self) -> None:
        if self.bundle.format < 2:
            raise InputError(f"This needs a bundle of format 2, and {self.bundle.folder} is not.")

    def network(self, source: str) -> Network:
        """Load "bert", the bundle's "large", "small" or "writer", or a folder of weights."""
        if source == "writer":
            adapter = Adapter.load(self.bundle.file(files.WRITER))
            return adapter.merge_into(self.network(files.LARGE))
        if source in (files.LARGE, files.SMALL):
            return load_network(self.bundle.files_in(source)).to(self.device)
        folder = bert.fetch_bert() if source == "bert" else Path(source)
        if bert.is_bert(folder):
            vocabulary = self.network(files.SMALL).vocabulary
            return bert.network_from_bert(folder, vocabulary).to(self.device)
        return load_network(sorted(folder.glob(PARTS))).to(self.device)

    def starting_network(self, source: str, keep: Sequence[int], new: Sequence[int]) -> Network:
        """Load a network and `keep` some of its layers, or make one of `new` layers and width."""
        torch.manual_seed(0)
        network = self.network(source)
        if new:
            return Network(network.vocabulary, *new).initialise().to(self.device)
        if not all(0 <= at < len(network.blocks) for at in keep):
            raise InputError(f"The layers to keep must be from 0 to {len(network.blocks) - 1}.")
        network.blocks = nn.ModuleList([network.blocks[at] for at in keep] or network.blocks)
        return network

    def train_network(
        self,
        network: Network,
        teacher: str | None,
        old_texts: Sequence[Text],
        pairs_share: float,
        schedule: Schedule,
        out: Path,
    ) -> None:
        mix = [*pair_mix(self.data, pairs_share), (old_texts, 1 - pairs_share)]
        taught = self.network(teacher).requires_grad_(False).eval() if teacher else None
        readings = Reader(self.bundle).book().usual
        teach_writing(
            network, network, readings, mix, schedule, lambda: save_network(network, out), taught
        )

    def train_adapter(
        self, kind: str, on: str, start: Path | None, schedule: Schedule, out: Path
    ) -> None:
        """Train an adapter on a network, from nothing or from a file."""
        torch.manual_seed(0)
        name, rank, outputs = ADAPTERS[kind]
        model = AdaptedNetwork(
            self.network(on), rank, outputs, Adapter.load(start) if start else None
        )
        reader = Reader(self.bundle)

        extra = {linear.TABLE: fit_linear(self.data)} if kind == "intent" else {}

        def save() -> None:
            Adapter(model.adapter().weights | extra).save(out / name)

        if kind == "writer":
            teach_writing(
                model, model.network, reader.book().usual, pair_mix(self.data), schedule, save
            )
        elif kind == "critic":
            teach_critic(model, self.data, schedule, save)
        else:
            lexicon = Lexicon.load(self.bundle.file(files.LEXICON))
            subjects = SubjectReader(lexicon, reader.segmenter.statistics.uses)
            teach_intent(model, subjects, self.data, schedule, save)

    def assemble(self, parts: Path, old_texts: Sequence[Text], out: Path) -> Bundle:
        """Copy the bundle with the files in `parts` in place of its own.

        Every line of the pairs and old texts joins the filter of lines that are never returned.
        """
        networks = [name for name in (files.LARGE, files.SMALL) if (parts / name).is_dir()]
        replaced = [name for name in files.FILES[2] if (parts / name).is_file()]
        if not networks + replaced:
            raise InputError(f"{parts} holds no file or folder of a bundle's names.")
        if files.LARGE in networks and not {name for name, *_ in ADAPTERS.values()} <= set(
            replaced
        ):
            raise InputError("A new large network needs its three adapters. Train them with --on.")
        with derive(self.bundle, out, {"on": "parts", "parts": networks + replaced}) as folder:
            for name in networks:
                shutil.rmtree(folder / name)
                shutil.copytree(parts / name, folder / name)
            for name in replaced:
                shutil.copyfile(parts / name, folder / name)
            texts = [*old_texts, *(text for own, _ in pair_mix(self.data) for text in own)]
            lines = [line for text in texts for line in text.lines if len(line) in (5, 7)]
            CopyFilter.load(folder / files.COPIES).adding(lines).save(folder / files.COPIES)
        return Bundle.open(out)
