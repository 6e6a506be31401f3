"""The protocol, against a real llama.cpp server. SmolLM2 writes nonsense in Chinese."""

import os

import pytest

from bot import doctor
from bot.settings import Settings
from poetcore import Request, check
from poetcore.llm.caller import Caller
from poetcore.llm.server import Server
from tests.support.llama import SERVER, llama_server

pytestmark = pytest.mark.skipif(
    not SERVER and not os.environ.get("CI"), reason="llama-server is not installed"
)

_OPTIONS = [
    *({"form": form} for form in ("七绝", "七绝", "五律", "七律")),
    {"acrostic": "春风"},
    {"first_line": "春风吹柳岸"},
    {"rhyme": "尤"},
    {"book": "中华新韵"},
    {"script": "traditional"},
]
_THEMES = "月风雨梅雪山海云荷竹雁桃泉寺舟松柳菊江秋"
REQUESTS = [
    Request.of(theme, seed=seed, effort="fast", **{"form": "五绝"} | options)
    for seed, (theme, options) in enumerate(zip(_THEMES, _OPTIONS + [{}] * 11, strict=True))
]


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    assert SERVER, "CI needs llama-server, which scripts/need-llama installs"
    threads = str(min(4, len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else 4))
    options = ["--parallel", "4", "--ctx-size", "8192", "--threads", threads]
    with llama_server(tmp_path_factory.mktemp("llama"), *options) as url:
        yield url


@pytest.fixture
def write_all(poet, url, monkeypatch):
    def write_all(**options):
        monkeypatch.setattr(poet, "llm", Caller(Server(url, "smol", seconds=1200, **options)))
        poems = poet.write_all(REQUESTS)
        assert [check(str(poem), poem.book).ok for poem in poems] == [True] * 20
        assert [poem.form for poem in poems] == [request.form for request in REQUESTS]
        assert (poems[4].acrostic, poems[5].lines[0]) == ("春风", "春风吹柳岸")
        assert check(str(poems[6])).rhyme == "下平十一尤"
        return poems

    return write_all


def test_with_the_grammar_the_model_writes_twenty_regular_poems(write_all):
    # The meaning would only be more nonsense, and would take as long again.
    poems = write_all(grammar="llama.cpp", options={"stop": ["Meaning"]})
    assert [(poem.writer, poem.notes) for poem in poems] == [("llm", [])] * 20


def test_without_it_the_bundle_writes_them(write_all):
    poems = write_all(options={"max_tokens": 32})
    assert {poem.writer for poem in poems} == {"bundle"}
    assert {poem.notes[-1].about for poem in poems} <= {"nonsense", "faulty"}


@pytest.mark.parametrize(("grammar", "is_obeyed"), [("llama.cpp", True), ("sglang", False)])
async def test_the_doctor_finds_whether_the_grammar_is_obeyed(url, redis_url, grammar, is_obeyed):
    given = {"URL": url, "GRAMMAR": grammar, "OPTIONS": '{"max_tokens": 8}'}
    settings = Settings(redis_url=redis_url, **{f"POETBOT_LLM_{k}": v for k, v in given.items()})
    finding = await doctor._llm(settings, settings.llm_server)
    assert (finding.ok, "ignores a grammar" in finding.text) == (is_obeyed, not is_obeyed)
