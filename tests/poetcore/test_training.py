import json
import logging
import re
import shutil
from dataclasses import replace

import pytest
import torch

from poetcore import InputError, Poet, check
from poetcore.bundle import NETWORK, Bundle
from poetcore.cli import main
from poetcore.network.inputs import Style
from poetcore.paper.network.design import Design
from poetcore.paper.network.storage import TrainedNetwork
from poetcore.paper.training.recipe import Recipe
from poetcore.prosody.rhymes import LEVEL_GROUPS
from poetcore.reading.reader import shipped_reader
from poetcore.training.build import Inputs, build_bundle
from poetcore.training.corpus import deduplicate, hold_out, parse_poem, read_corpus
from poetcore.training.trainer import CHECKPOINT_FILE, TOKEN_FILE, train
from tests.support.corpus import records, write_corpus
from tests.support.shared import STORK_TOWER


def poem(text, title="题"):
    return parse_poem(title, [text], Style.TANG)


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    """1,500 Tang poems in the corpus's layout, and a rhyme table in the printed one's."""
    folder = tmp_path_factory.mktemp("corpus")
    write_corpus(folder)
    usual = shipped_reader().book().usual
    level = {g: [c for c, groups in usual.groups.items() if g in groups] for g in LEVEL_GROUPS}
    oblique = {number: [] for number in range(76)}
    oblique[0] = [char for char, tones in usual.tones.items() if "Z" in tones]
    (folder / "table.json").write_text(json.dumps({"ping": {"": level}, "ze": {"": oblique}}))
    return Inputs(folder, folder / "table.json")


@pytest.fixture(scope="module")
def work(tmp_path_factory, inputs):
    """A run that has had the first slice of its budget."""
    pytest.importorskip("gensim")
    folder = tmp_path_factory.mktemp("work")
    paths = ["--work", folder, "--corpus", inputs.corpus, "--rhyme-table", inputs.rhyme_table]
    main(["train", *map(str, paths), "--millions", "0.1", "--stop-after", "0.03"])
    return folder


def test_scripts_and_variants_are_one_poem_and_so_are_near_duplicates():
    copies = [
        STORK_TOWER,
        "白日依山盡，黃河入海流。欲窮千里目，更上一層樓。",
        STORK_TOWER.replace("一层", "一重").replace("依", "倚"),
    ]
    echo = "白日依山尽，孤帆带月归。故人天际远，秋雁数行飞。"
    assert [kept.text for kept in deduplicate(map(poem, [*copies, echo]))] == [
        poem(STORK_TOWER).text,
        poem(echo).text,
    ]
    assert poem("羣峯徧隠沈（一作深）。").lines == ("群峰遍隐沉",)
    assert poem(STORK_TOWER.replace("白", "□")).form is None


def test_the_split_is_stable_and_held_out_poems_are_never_trained_on(inputs, tmp_path):
    corpus = read_corpus(inputs.corpus, [], [])
    everything = corpus.train + corpus.validation + corpus.test
    assert hold_out(everything[::-1]) == (corpus.validation, corpus.test)

    leaked = {"title": "又", "paragraphs": ["。".join(corpus.test[0].lines)]}
    (more := tmp_path / "poet.more.json").write_text(json.dumps([leaked, *records("test.txt")]))
    larger = read_corpus(inputs.corpus, [more], [])
    assert (larger.validation, larger.test) == (corpus.validation, corpus.test)
    assert len(larger.train) > len(corpus.train)
    assert not {p.text for p in larger.train} & {p.text for p in corpus.validation + corpus.test}


def test_the_papers_network_trains_and_writes_its_first_line_backward(work, tmp_path):
    shutil.copy(work / TOKEN_FILE, tmp_path)
    trained = train(
        tmp_path, Recipe(0.02, design=Design("hieas2s", layers=2), dropout=0.1), torch.device("cpu")
    )
    trained.save_for_bundle(shutil.copytree(work / "bundle", tmp_path / "bundle") / NETWORK)
    poet = Poet.load(Bundle.seal(tmp_path / "bundle", {}, 1).folder)
    poems = [poet.write("明月", seed=seed, effort="fast") for seed in range(6)]
    assert all(report.ok for report in poet.reader.check([poem.lines for poem in poems]))
    assert max(poem.lines[0].index(poem.phrase) for poem in poems) > 0


def test_training_resumes_lowers_perplexity_and_makes_a_bundle_that_writes(work, inputs, caplog):
    caplog.set_level(logging.INFO, "poetcore")
    first = TrainedNetwork.load(work / CHECKPOINT_FILE, torch.device("cpu"))
    build_bundle(work, work / "bundle", inputs, Recipe(millions=0.1, stop_after=0.001))
    bundle = build_bundle(work, work / "bundle", inputs, Recipe(millions=0.1))
    before, after = map(float, re.findall(r"Validation perplexity (\S+)", caplog.text))
    assert after < before
    assert "Making" not in caplog.text
    assert Poet.load(bundle.folder).writer.critic.rating.weight.any()
    assert bundle.manifest["training"]["characters"] > first.progress.chars > 0

    written = Poet.load(bundle.folder).write("明月", form="五绝", seed=0)
    assert written.phrase in written.lines[0]
    assert Poet.load(bundle.folder).reader.check([written.lines])[0].ok


def test_a_run_can_take_its_lexicon_from_a_file(work, inputs, tmp_path):
    (lexicon := tmp_path / "lexicon.txt").write_text("1\t冬景\t飞雪 寒梅 孤舟\n")
    inputs, shipped = replace(inputs, lexicon=lexicon), Bundle.open()
    with pytest.raises(InputError, match="other inputs"):
        build_bundle(work, tmp_path / "out", inputs, Recipe())

    # These do not depend on the lexicon, and are the slow part.
    for name in ("segmenter.npz", "pingshui.json", "xinyun.json"):
        shutil.copy(shipped.file(name), tmp_path)
    shutil.copy(work / CHECKPOINT_FILE, tmp_path)
    bundle = build_bundle(tmp_path, tmp_path / "out", inputs, Recipe(stop_after=0.001))
    written = Poet.load(bundle.folder).write("冬景", seed=0)
    assert written.phrase in ("飞雪", "寒梅", "孤舟")
    assert check("\n".join(written.lines)).ok


def test_a_pupil_learns_its_teachers_odds_and_not_the_text(work, released_bundle, tmp_path):
    cpu, small = torch.device("cpu"), Design(width=64, layers=1)
    teacher = TrainedNetwork.load(work / CHECKPOINT_FILE, cpu)
    teacher.network.output_bias.data[favourite := 500] = 30
    teacher.save_checkpoint(path := tmp_path / "teacher")
    shutil.copy(work / TOKEN_FILE, tmp_path)
    pupil = train(tmp_path, Recipe(millions=0.02, batch=280, design=small, teacher=path), cpu)
    assert pupil.progress.summary()["teacher"]["characters"] == teacher.progress.chars
    lines = torch.randint(3, 99, (1, 4, 5))
    states = pupil.network.read(lines, torch.zeros(1, 4, 5, 64), torch.zeros(1, 1, 5).long())
    assert (pupil.network.logits(states).argmax(dim=-1) == favourite).all()

    with pytest.raises(InputError, match="one vocabulary"):
        train(tmp_path, Recipe(teacher=released_bundle.file(NETWORK)), cpu)
    with pytest.raises(InputError, match="give --teacher"):
        train(tmp_path, Recipe(), cpu)
    with pytest.raises(InputError, match="another design"):
        train(tmp_path, Recipe(design=Design("hieas2s")), cpu)
