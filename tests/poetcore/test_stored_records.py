from dataclasses import asdict, replace

from poetcore.poem import Poem
from poetcore.request import Request

LINES = ["白日依山尽", "黄河入海流", "欲穷千里目", "更上一层楼"]
POEM = Poem("登楼", LINES, ["楼"], "", "五绝", 1, choices={"楼": []})


def without(stored, *names):
    return {name: value for name, value in stored.items() if name not in names}


def test_a_poem_stored_with_no_writer_is_the_bundles():
    opened = Poem.from_dict(without(asdict(POEM), "writer", "meaning"))
    assert (opened.writer, opened.meaning) == ("bundle", "")
    other = replace(POEM, writer="llm", meaning="Climb higher to see further.")
    assert Poem.from_dict(asdict(other)) == other


def test_a_request_stored_with_nothing_for_a_large_model_opens():
    request = Request.of("登楼")
    stored = without(request.as_dict(), "writer", "language", "earlier")
    assert Request.from_dict(stored) == request


def test_asking_again_names_the_earlier_poem():
    assert Request.of("登楼").again(POEM).earlier == LINES
