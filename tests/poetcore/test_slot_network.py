"""The network that reads the request: its cache, its files, and its recipe at toy size."""

import csv
import json
import logging
import re
import shutil
from itertools import product
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers

from poetcore import InputError, Poet, check
from poetcore.cli import main
from poetcore.evaluation.requests import read_asked
from poetcore.network import inputs
from poetcore.network.cache import BeamDecoder, Cache
from poetcore.network.model import Network
from poetcore.network.storage import PARTS, load_network, save_network, token_names
from poetcore.network.vocabulary import START, Vocabulary
from poetcore.training.network import bert
from poetcore.training.network.adapting import AdaptedNetwork
from poetcore.training.network.steps import pair_mix
from poetcore.training.network.texts import read_labelled_requests, read_ratings
from poetcore.writing.beam import beam_search
from poetcore.writing.masks import LineMask
from tests.support.corpus import write_corpus

DATA = Path(__file__).parents[2] / "data"
TOY = Vocabulary(inputs.END_MARK + "山水风月")


@pytest.fixture
def toy():
    torch.manual_seed(0)
    network = Network(TOY, layers=2, width=128).initialise().eval()
    network.token.weight.data *= 10
    return network


def log_probability(network, words, line):
    """By one pass over the whole sequence, with no cache."""
    prefix, slots = inputs.request_rows(TOY, words), inputs.line_slots([(len(line), "。")], 0)
    slots[:, inputs.TOKEN] = [START, *line[:-1]]
    mask = torch.ones(2 * [len(prefix) + len(slots)]).tril().bool()
    mask[:, : len(prefix)] = True
    states = network(torch.from_numpy(np.concatenate([prefix, slots]))[None], mask[None])
    gains = network.logits(states[0, len(prefix) :]).log_softmax(1)
    return gains[range(len(line)), line].sum().item()


@torch.no_grad()
def test_a_wide_beam_finds_what_an_exhaustive_search_does_in_a_batch_of_uneven_lines(toy):
    asked, tokens = [("山水", 3), ("风", 2), ("山水", 2)], TOY.encode("山水风月")
    cache = Cache.of_prefixes(toy, [inputs.request_rows(TOY, words) for words, _ in asked])
    slots, options = [inputs.line_slots([(width, "。")], 0) for _, width in asked], []
    for own in slots:
        own[0, inputs.TOKEN] = START
        bias = np.full((len(own), len(TOY)), -np.inf, dtype=np.float32)
        bias[:, tokens] = 0
        options.append([LineMask(bias, np.zeros(len(own), bool), np.zeros(len(own), int))] * 2)
        options[-1][1] = options[-1][1]._replace(bias=np.full_like(bias, -np.inf))
    decoder = BeamDecoder(cache, range(3), slots, 16)
    found = beam_search(decoder, torch.full((3,), START), options, None, 16, repeats=True)
    for (words, width), lines, scores in zip(asked, found.tokens, found.scores, strict=True):
        every = {
            line: log_probability(toy, words, [*line]) for line in product(tokens, repeat=width)
        }
        best = sorted(every, key=every.get, reverse=True)[:5]
        assert list(map(tuple, lines[:5, -width:].tolist())) == best
        assert scores[:5].tolist() == pytest.approx([every[line] for line in best], abs=1e-3)


def test_a_saved_network_and_a_merged_adapter_predict_as_they_did(toy, tmp_path):
    line = TOY.encode("风月山")
    save_network(toy, tmp_path)
    before, loaded = log_probability(toy, "水", line), load_network([*tmp_path.glob(PARTS)])
    assert log_probability(loaded, "水", line) == pytest.approx(before, abs=0.05)

    adapted = AdaptedNetwork(toy, 4, 0, None).float()
    for name, weight in adapted.named_parameters():
        if name.endswith(".up"):
            torch.nn.init.normal_(weight, std=0.5)
    after = log_probability(toy, "水", line)
    assert abs(after - before) > 0.5
    merged = adapted.adapter().merge_into(loaded)
    assert log_probability(merged, "水", line) == pytest.approx(after, abs=0.1)
    with pytest.raises(InputError, match="all of its"):
        load_network([])


@pytest.fixture(scope="module")
def toy_bert(tmp_path_factory, poet):
    folder, names = tmp_path_factory.mktemp("bert"), token_names(poet.writer.vocabulary)[:3000]
    torch.manual_seed(0)
    sizes = {"hidden_size": 64, "intermediate_size": 256, "num_attention_heads": 1}
    config = transformers.BertConfig(vocab_size=len(names), num_hidden_layers=3, **sizes)
    (model := transformers.BertForMaskedLM(config).eval()).save_pretrained(folder)
    (folder / "vocab.txt").write_text("\n".join(names), encoding="utf-8")
    return folder, model


@torch.no_grad()
def test_a_network_made_from_bert_reads_as_bert_does(toy_bert, poet):
    folder, model = toy_bert
    network = bert.network_from_bert(folder, poet.writer.vocabulary)
    network.feature.zero_()
    rows = torch.from_numpy(inputs.request_rows(network.vocabulary, "白发"))[None]
    ours = network.logits(network(rows, torch.ones(1, 4, 4).bool()))
    assert torch.allclose(ours[..., :3000], model(rows[..., inputs.TOKEN]).logits, atol=1e-4)


def test_every_step_of_the_recipe_runs_at_toy_size(toy_bert, tmp_path, caplog, monkeypatch):
    caplog.set_level(logging.INFO, "poetcore")
    monkeypatch.chdir(tmp_path)
    for name in ("pairs/mourning.tsv", "pairs/family-greetings.tsv", "requests/hard.tsv"):
        (path := Path("data", name)).parent.mkdir(parents=True, exist_ok=True)
        path.write_text("\n".join((DATA / name).read_text("utf-8").splitlines()[:150]), "utf-8")
    write_corpus(Path("corpus"))

    def train(command):
        caplog.clear()
        main(["train", *command.split(), "--device", "cpu"])
        return [float(loss) for loss in re.findall(r"loss ([\d.]+)", caplog.text)]

    toy = "--millions 0.012 --batch 400 --rate 5e-3"
    base = train(
        f"network --start {toy_bert[0]} --corpus corpus --pairs-share 0.5 --out base {toy}"
    )
    large = train(f"network --start base --keep 0 2 --taught-by base --out a/large {toy}")
    small = train(f"network --new 1 64 --taught-by a/large --out a/small {toy}")
    assert (base[-1] < base[0], large[0] < base[0], small[-1] < small[0]) == (True, True, True)
    with pytest.raises(SystemExit):
        train("bundle a --out new")
    shutil.copytree(DATA / "ratings", "data/ratings", ignore=shutil.ignore_patterns("*.xz"))
    for adapter in ("writer", "critic", "intent"):
        losses = train(f"adapter {adapter} --on a/large --out a {toy}")
    resumed = train(f"adapter intent --on a/large --start a/intent.safetensors --out a {toy}")
    assert resumed[0] < losses[0]
    train("bundle a --out new")

    poet = Poet.load("new", device="cpu")
    assert (len(poet.writer.large.blocks), poet.writer.small.width) == (2, 64)
    assert check("\n".join(poet.write("祝妈妈生日快乐", seed=0).lines)).ok

    train("stock-words --bundle new --count 6 --out more")
    assert min(json.loads(Path("more/stock-words.json").read_bytes()).values()) > 0

    Path("data/synonyms").mkdir()
    Path("data/synonyms/words.tsv").write_text("明月\t皓月 月 明月 冰轮\n", "utf-8")
    train("word-lists --out more")
    assert json.loads(Path("more/synonyms.json").read_bytes()) == {"明月": "皓月 冰轮"}
    markers = json.loads(Path("more/marker-words.json").read_bytes())
    assert ("泪" in markers["greeting"].split(), "泪" in markers["mourning"].split()) == (
        True,
        False,
    )

    train("drafts --bundle new --count 2 --out sheet")
    rows = list(csv.DictReader(Path("sheet/sheet.csv").read_text("utf-8-sig").splitlines()))
    Path("filled.csv").write_text("id,score,harm,faulty\n1,7,0,0\n2,3,1,24\n")
    train("ratings sheet filled.csv --out more/ratings/new.tsv")
    assert [(r.lines, r.score, r.harm, r.faulty) for r in read_ratings(Path("more"))] == [
        (rows[0]["poem"].split(), 7, False, []),
        (rows[1]["poem"].split(), 3, True, [2, 4]),
    ]


def test_no_line_that_was_trained_on_can_be_returned(poet):
    lines = [line for texts, _ in pair_mix(DATA) for text in texts for line in text.lines]
    assert len(lines) > 200_000
    assert poet.writer.copies.holds([line for line in lines if len(line) in (5, 7)]).all()


def test_no_test_request_was_trained_on():
    texts = [text for own, _ in pair_mix(DATA) for text in own]
    trained = {words for text in texts for words in (text.request, *text.aliases)}
    trained |= {own.words for own in read_labelled_requests(DATA)}
    tests = [own.words for name in ("personal-test", "deaths-test") for own in read_asked(name)]
    assert len(tests) == 400
    assert trained.isdisjoint(tests)
