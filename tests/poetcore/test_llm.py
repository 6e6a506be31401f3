"""The large-model writer in the library and the command, against a loopback endpoint."""

import base64
import io
import json
import logging
import subprocess
import sys
from dataclasses import replace

import pytest
from PIL import Image

from benchmarks import replay
from poetcore import InputError, Poem, Request, check
from poetcore.blocklist import Blocklist
from poetcore.cli import main
from poetcore.llm.caller import Caller
from poetcore.llm.server import Server
from tests.support.endpoint import GOOD, LINES, MEANING, Endpoint, Raw, answer, completion

KEY = "sk-0123456789abcdef"
ONE_FAULT = [*LINES[:2], "想得故人犹未眠", LINES[3]]
HOPELESS = ["月月月月月月月", "日日日日日日日", "山山山山山山山", "天天天天天天天"]
OLD = ["朝辞白帝彩云间", "千里江陵一日还", "两岸猿声啼不住", "轻舟已过万重山"]


@pytest.fixture
def endpoint():
    with Endpoint() as running:
        yield running


@pytest.fixture
def connect(poet, endpoint, monkeypatch):
    def connect(**options):
        monkeypatch.setattr(poet, "llm", Caller(Server(endpoint.url, "big", **options)))

    connect()
    return connect


@pytest.fixture
def write(poet, connect):
    return lambda words="明月", **options: poet.write(words, seed=1, effort="fast", **options)


def cause(poem):
    """Why the bundle wrote this regular poem."""
    assert (poem.writer, poem.meaning, check(str(poem)).ok) == ("bundle", "", True)
    [about] = [note.about for note in poem.notes if note.kind == "fallback"]
    return about


def test_a_regular_answer_is_the_poem_after_one_call(write, endpoint):
    poem = write("想家的夜晚")
    assert (poem.title, poem.lines, poem.meaning, poem.notes) == ("月夜", LINES, MEANING, [])
    [call] = endpoint.calls
    assert (poem.writer, set(call.body)) == ("llm", {"model", "messages", "max_tokens"})
    for part in ("想家的夜晚", "七绝", "中平中仄仄平平(韵)", "平水韵", "simplified Chinese"):
        assert part in call.prompt


def test_the_prompt_has_the_language_the_earlier_poem_and_the_options(poet, write, endpoint):
    first = write("the moon", rhyme="阳")
    assert "in English" in endpoint.calls[0].prompt
    assert "下平七阳" in endpoint.calls[0].prompt
    again = replace(Request.of("the moon", effort="fast").again(first), language="zh")
    assert cause(poet.answer(again)) == "faulty"  # it gave the same poem twice more
    assert LINES[0] in endpoint.calls[1].prompt
    assert "simplified Chinese" in endpoint.calls[1].prompt


def test_findings_go_back_once(write, endpoint):
    endpoint.answers.append(answer(ONE_FAULT))
    assert write().lines == LINES
    assert "line 3, character 7 (眠)" in endpoint.calls[1].prompt
    endpoint.answers.append(answer([*LINES[:3], "一窗清影秋凉"]))
    assert write().lines == LINES
    assert "Line 4 has 6 characters" in endpoint.calls[3].prompt


@pytest.mark.parametrize("second", [answer(ONE_FAULT), answer(HOPELESS), 500], ids=range(3))
def test_a_poem_that_stays_faulty_is_mended(write, endpoint, second):
    endpoint.answers += [answer(ONE_FAULT), second]
    poem = write()
    assert (poem.writer, len(endpoint.calls), check(str(poem)).ok) == ("llm", 2, True)
    assert poem.lines[:2] == LINES[:2]


def test_the_bundle_writes_its_own_poem_if_mending_would_change_too_much(poet, write, endpoint):
    endpoint.default = answer(HOPELESS)
    poem = write()
    assert (cause(poem), len(endpoint.calls)) == ("faulty", 2)
    own = poet.answer(replace(Request.of("明月", seed=1, effort="fast"), writer="bundle"))
    assert (own.lines, own.notes, len(endpoint.calls)) == (poem.lines, [], 2)


@pytest.mark.parametrize(
    ("said", "expected"),
    [
        (429, "overloaded"),
        (500, "server_error"),
        (401, "denied"),
        (400, "rejected"),
        (Raw(307, b"", [("Location", "/elsewhere")]), "denied"),
        (Raw(200, b"<html>"), "server_error"),
        (Raw(200, {"choices": []}), "server_error"),
        (completion(None, refusal="No."), "refused"),
        (completion(GOOD, "content_filter"), "refused"),
        ("抱歉，我不能写这个。", "nonsense"),
        (completion(None, "length"), "nonsense"),
    ],
)
def test_a_failure_ends_in_the_bundles_poem(write, connect, endpoint, caplog, said, expected):
    caplog.set_level(logging.DEBUG)
    connect(key=KEY)
    endpoint.default = said
    poem = write()
    assert (cause(poem), len(endpoint.calls)) == (expected, 1)
    assert endpoint.calls[0].headers["authorization"] == f"Bearer {KEY}"
    assert KEY not in caplog.text + repr(poem)


def test_an_endpoint_that_never_answers_is_waited_for_once(write, connect, endpoint):
    connect(seconds=1)
    endpoint.gate.clear()
    assert [cause(write()), cause(write())] == ["timeout", "paused"]


def test_an_endpoint_that_is_down_or_asks_for_a_wait_is_left_alone(write, connect, endpoint):
    endpoint.default = Raw(429, {}, [("Retry-After", "60")])
    assert [cause(write()), cause(write())] == ["overloaded", "paused"]
    connect()
    endpoint.__exit__()
    assert [cause(write()) for _ in range(4)] == [*["unreachable"] * 3, "paused"]


def test_rejected_requests_pause_nothing(write, endpoint):
    endpoint.answers += [400] * 3
    assert [write().writer for _ in range(4)] == [*["bundle"] * 3, "llm"]


def test_no_other_services_key_is_sent(write, endpoint, monkeypatch):
    for name in ("OPENAI_API_KEY", "OPENAI_ADMIN_KEY", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID"):
        monkeypatch.setenv(name, KEY)
    assert write().writer == "llm"
    assert KEY not in str(endpoint.calls)
    assert "authorization" not in endpoint.calls[0].headers


def test_a_key_in_the_answer_is_not_passed_on(write, connect, endpoint):
    connect(key="skABCDEFGHIJ")
    endpoint.default = answer(meaning="Yours is skABCDEFGHIJ")
    assert write().meaning == "Yours is"


def test_the_newer_name_of_the_token_limit_is_learned(write, connect, endpoint):
    connect(options={"reasoning_effort": "low"})
    endpoint.answers.append(Raw(400, {"error": {"param": "max_tokens"}}))
    assert [write().writer, write().writer] == ["llm", "llm"]
    assert ["max_completion_tokens" in call.body for call in endpoint.calls] == [False, True, True]
    assert endpoint.calls[2].body["reasoning_effort"] == "low"


@pytest.mark.parametrize(
    ("words", "options", "lines", "finding"),
    [
        ("明月", {"acrostic": "春风"}, LINES, "Line 1 must begin with 春"),
        ("明月", {"first_line": "一轮明月照西厢"}, LINES, "Line 1 must be 一轮明月照西厢"),
        ("明月", {"form": "五绝"}, LINES, "needs 5"),
        ("长江", {}, OLD, "old poems"),
        ("写秋夜，不要提月亮", {}, LINES, "Line 1 may not hold 月"),
        ("爷爷昨天去世了", {}, [*LINES[:3], "满堂欢喜祝安康"], "Line 4 may not hold"),
    ],
)
def test_a_poem_that_breaks_the_request_is_never_used(
    write, endpoint, words, options, lines, finding
):
    endpoint.default = answer(lines)
    assert cause(write(words, **options)) == "faulty"
    assert finding in endpoint.calls[1].prompt


def test_the_users_characters_and_script_are_kept(write):
    poem = write(acrostic="小独想一", script="traditional")
    assert (poem.writer, poem.acrostic, poem.lines[0]) == ("llm", "小獨想一", "小樓今夜月如霜")
    assert write(first_line=LINES[0]).lines == LINES


def test_another_rhyme_than_was_asked_for_is_a_fault(write, endpoint):
    assert check(str(write(rhyme="尤"))).rhyme == "下平十一尤"
    assert "must rhyme in 下平十一尤" in endpoint.calls[1].prompt


def test_a_fault_in_a_given_line_is_noted_and_not_sent_back(write, endpoint):
    endpoint.default = answer(["小楼今夜风如霜", *LINES[1:]])
    poem = write(first_line="小楼今夜风如霜")
    assert (poem.writer, len(endpoint.calls), poem.notes[0].about[:3]) == ("llm", 1, "三平尾")


def test_a_rewritten_line_is_new_and_the_rest_stands(poet, write, endpoint):
    first, lines = write(), [*LINES[:2], "遥念双亲应未寝", LINES[3]]
    endpoint.answers += [GOOD, answer(lines, title="别题")]
    poem = poet.rewrite(first, 3)
    assert (poem.writer, poem.title, poem.lines) == ("llm", "月夜", lines)


def test_the_blocklist_binds_the_lines_the_title_and_the_meaning(
    poet, write, endpoint, monkeypatch
):
    monkeypatch.setattr(poet.writer, "blocklist", Blocklist(["月夜", "home"]))
    poem = write()
    assert (poem.lines, poem.meaning, "月夜" in poem.title) == (LINES, "", False)
    monkeypatch.setattr(poet.writer, "blocklist", Blocklist(["小独想"]))
    assert cause(write()) == "faulty"
    assert "小独想" not in endpoint.calls[-1].prompt
    with pytest.raises(InputError):
        write("小独想")
    assert len(endpoint.calls) == 3


def test_nothing_but_the_poem_is_taken_from_an_answer(write, endpoint):
    endpoint.default = "Buy now!\n" + answer(title="见 a.example", meaning="See https://a.example")
    poem = write()
    assert (poem.lines, poem.meaning, "example" in repr(poem)) == (LINES, "", False)
    endpoint.default = completion(answer(meaning="The moon ma"), "length")
    assert write().meaning == ""


def test_despair_keeps_its_note_and_is_neither_sent_nor_echoed(write, endpoint):
    endpoint.answers.append(answer([*LINES[:3], "不如归去断愁肠"]))
    endpoint.default = answer(title="长眠", meaning="活着没有意思，我不想活了。")
    poem = write("我不想活了")
    assert (poem.lines, poem.meaning, [note.kind for note in poem.notes]) == (LINES, "", ["care"])
    assert poem.title != "长眠"
    assert "不想活" not in str(endpoint.calls)


def test_a_photo_is_sent_only_if_asked_and_without_its_tags(write, connect, endpoint, vision_model):
    from tests.support.shared import crescent_moon

    picture, tags, file = Image.open(io.BytesIO(crescent_moon())), Image.Exif(), io.BytesIO()
    tags[270] = "my address"
    picture.convert("RGB").save(file, "JPEG", exif=tags, comment="my address")
    poem = write(None, photo=file.getvalue())
    assert f"are: {poem.themes[0]}" in endpoint.calls[0].prompt
    connect(photos=True)
    write(None, photo=file.getvalue())
    sent = base64.b64decode(endpoint.calls[1].prompt[1]["image_url"]["url"].partition(",")[2])
    assert (Image.open(io.BytesIO(sent)).format, b"my address" in sent) == ("JPEG", False)


@pytest.mark.parametrize(
    ("server", "path"),
    [("llama.cpp", "grammar"), ("vllm", "structured_outputs grammar"), ("sglang", "ebnf")],
)
def test_the_grammar_goes_in_each_servers_own_field(write, connect, endpoint, server, path):
    connect(grammar=server)
    write(first_line=LINES[0])
    found = endpoint.calls[0].body
    for name in path.split():
        found = found[name]
    assert found.startswith("root ::= ")
    assert " ".join(f'"{char}"' for char in LINES[0]) in found


def test_requests_wait_together_and_mending_calls_nobody(poet, connect, endpoint):
    def once_all_have_come(_):
        endpoint.wait_for_calls(5)
        return GOOD

    endpoint.default = once_all_have_come
    results = poet.write_all([*[Request.of("明月")] * 5, Request.mending(" ".join(ONE_FAULT))])
    assert all(isinstance(own, Poem) for own in results)
    assert ([own.writer for own in results], len(endpoint.calls)) == ([*["llm"] * 5, "bundle"], 5)


def test_the_command_takes_an_endpoint(endpoint, monkeypatch, capsys):
    monkeypatch.setenv("POETBOT_LLM_KEY", KEY)
    main(["write", "明月", "--llm-url", endpoint.url, "--llm-model", "big", "--json"])
    shown, [call] = json.loads(capsys.readouterr().out), endpoint.calls
    assert (shown["writer"], shown["lines"], shown["meaning"]) == ("llm", LINES, MEANING)
    assert (call.body["model"], call.headers["authorization"]) == ("big", f"Bearer {KEY}")


def test_openai_is_imported_only_for_an_endpoint():
    code = "import sys, poetcore.poet, poetcore.cli; assert 'openai' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_replay_asks_for_the_answers_that_it_lacks(poet, monkeypatch, tmp_path, capsys):
    monkeypatch.setattr(replay, "load_poet", lambda _: poet)
    answers = tmp_path / "answers.jsonl"
    command = ["--requests", "personal-tuning", "--count", "1"]
    for call, text in (("1.1", answer(ONE_FAULT)), ("1.2", GOOD), (None, None)):
        answers.touch()
        replay.main([*command, "--out", str(tmp_path), str(answers)])
        prompts = (tmp_path / "prompts.jsonl").read_text().splitlines()
        assert [json.loads(row)["id"] for row in prompts] == [call] * bool(call)
        answers.write_text(answers.read_text() + json.dumps({"id": call, "answer": text}) + "\n")
    assert (tmp_path / "llm.tsv").read_text() == f"1\t月夜\t{' '.join(LINES)}\n"
    assert "1 regular at the second try" in capsys.readouterr().out
