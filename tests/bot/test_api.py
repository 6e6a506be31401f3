import csv
import io
import json
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import Mock

import jsonschema
import openapi_spec_validator
import pytest
from PIL import Image
from prometheus_client.parser import text_string_to_metric_families

from bot.web import bodies
from bot.web.app import create_web_app
from poetcore import check
from tests.support.server import ADMIN_TOKEN, BLOCKED
from tests.support.shared import FAULTY, STORK_TOWER, crescent_moon


def test_a_theme_comes_back_as_a_titled_poem_of_the_form_asked(server):
    poem = server.write(json={"theme": "明月", "form": "五绝"})
    report = check("\n".join(poem["lines"]))
    assert (poem["status"], poem["themes"], report.form, report.ok) == (
        "done",
        ["明月"],
        "五绝",
        True,
    )
    assert poem["title"]


def test_a_seed_repeats_a_poem_and_no_seed_does_not(server):
    seeded = [server.write(json={"theme": "梅花", "seed": 5})["lines"] for _ in range(2)]
    assert seeded[0] == seeded[1]
    assert len({server.write(json={"theme": "梅花"})["seed"] for _ in range(2)}) == 2


def test_options_reach_the_poet_and_a_line_can_be_rewritten(server):
    asked = {"acrostic": "山水", "book": "xinyun", "rhyme": "唐", "script": "traditional"}
    poem = server.write(json=asked)
    assert (poem["lines"][1][0], poem["script"]) == ("水", "traditional")
    assert check("\n".join(poem["lines"]), "中华新韵").rhyme == "十唐"
    path = f"/api/poems/{poem['id']}/again"
    again = server.outcome(server.http.post(path, json={"line": 2}).json()["id"])
    same = [old == new for old, new in zip(poem["lines"], again["lines"], strict=True)]
    assert (same, again["lines"][1][0]) == ([True, False, True, True], "水")
    assert server.http.post(path, json={"line": 9}).status_code == 400
    assert server.http.post("/api/poems/none/again", json={"line": 1}).status_code == 404


def test_a_card_is_drawn_on_request_and_another_theme_or_phrase_can_be_chosen(server):
    assert (
        server.http.get(f"/api/poems/{server.write(json={'theme': '雪'})['id']}/card").status_code
        == 404
    )
    poem = server.write(files={"photo": crescent_moon()}, data={"card": "true"})
    card = server.http.get(f"/api/poems/{poem['id']}/card")
    assert Image.open(io.BytesIO(card.content)).format == "JPEG"

    theme, [phrase, *_] = list(poem["choices"].items())[-1]
    path = f"/api/poems/{poem['id']}/again"
    again = server.outcome(
        server.http.post(path, json={"theme": theme, "phrase": phrase}).json()["id"]
    )
    assert theme not in poem["themes"]
    assert (again["themes"][0], phrase in again["lines"][0]) == (theme, True)
    assert server.http.post(path, json={"theme": "股票"}).status_code == 400


def test_errors_follow_accept_language(server):
    chinese = {"Accept-Language": "zh-CN,zh;q=0.9,en;q=0.8"}
    assert "主题是空的" in server.http.post("/api/poems", json={}, headers=chinese).json()["error"]


def test_the_description_has_every_route_and_field_and_the_answers_fit_it(server):
    spec = server.http.get("/openapi.json").json()
    openapi_spec_validator.validate(spec)
    routes = {
        (route.method.lower(), route.resource.canonical)
        for route in create_web_app(Mock(), Mock(), "token", Mock()).router.routes()
        if route.method != "HEAD"
    }
    pages = {("get", path) for path in ("/", "/dashboard", "/openapi.json", "/static")}
    described = {(method, path) for path, item in spec["paths"].items() for method in item}
    assert routes - pages == {found for found in described if found[0] != "parameters"}
    schemas = spec["components"]["schemas"]
    for name in ("PoemBody", "AgainBody", "MendBody", "VoteBody", "TextBody"):
        assert set(schemas[name]["properties"]) == set(getattr(bodies, name).model_fields)

    admin = {"Authorization": f"Bearer {ADMIN_TOKEN}"}
    answers = [
        ("Job", server.write(json={"acrostic": "哈哈"})),
        ("Job", server.write(files={"photo": b"text"})),
        ("Job", server.mend(text=FAULTY)),
        ("Privacy", server.http.get("/api/privacy").json()),
        ("Statistics", server.http.get("/api/stats").json()),
        ("Statistics", server.http.get("/api/stats", headers=admin).json()),
        ("Report", server.http.post("/api/check", json={"text": STORK_TOWER[:-2] + "台"}).json()),
    ]
    for name, answer in answers:
        jsonschema.validate(answer, spec | {"$ref": f"#/components/schemas/{name}"})


def test_an_export_keeps_users_text_as_text(server):
    words = '=HYPERLINK("x"),明月'
    id_ = server.write(json={"theme": words, "form": "五绝"})["id"]
    server.http.post(f"/api/poems/{id_}/votes", json={"value": -1, "reason": "dull"})

    def rows(*options):
        text = server.run("export", "--format", "csv", *options).stdout.removeprefix("\ufeff")
        return [row for row in csv.DictReader(io.StringIO(text)) if id_ in str(row)]

    [poem] = [json.loads(row) for row in server.run("export").stdout.split("\n") if id_ in row]
    assert (poem["words"], poem["down"], poem["votes"][0]["reason"]) == (words, 1, "dull")
    assert [(row["words"], row["lines"]) for row in rows()] == [
        ("'" + words, " ".join(poem["lines"]))
    ]
    assert [(row["value"], row["reason"]) for row in rows("--votes")] == [("-1", "dull")]


def test_the_operators_blocklist_reaches_the_worker(server):
    refused = server.write(json={"theme": f"写{BLOCKED}"})
    assert (refused["status"], "does not write on that" in refused["error"]) == ("failed", True)


def test_an_uploaded_photo_is_recognised(server):
    poem = server.write(files={"photo": ("night.jpg", crescent_moon())}, data={"theme": ""})
    assert "月" in poem["themes"][0]


def test_a_burst_is_all_answered_and_a_bad_job_fails_alone(server):
    requests = [{"json": {"theme": "春雨", "form": form}} for form in ("五绝", "七绝") * 6]
    requests.insert(5, {"files": {"photo": ("notes.jpg", b"not a picture")}})
    with ThreadPoolExecutor(len(requests)) as pool:
        outcomes = list(pool.map(lambda request: server.write(**request), requests))
    failed = outcomes.pop(5)
    assert (failed["status"], "not a picture" in failed["error"]) == ("failed", True)
    assert [len(poem["lines"][0]) for poem in outcomes] == [5, 7] * 6


@pytest.mark.parametrize(
    ("request_", "status", "cause"),
    [
        ({"json": {"theme": " \u200b"}}, 400, "empty"),
        ({"json": {}}, 400, "empty"),
        ({"json": {"theme": "月" * 201}}, 400, "too long"),
        ({"json": {"theme": "月" * 100_000}}, 413, "too long"),
        ({"json": {"theme": 5}}, 400, "theme"),
        ({"json": ["明月"]}, 400, "object"),
        ({"json": {"theme": "明月", "form": "sonnet"}}, 400, "五绝"),
        ({"content": "明月".encode("gbk")}, 400, "Invalid JSON"),
        ({"files": {"photo": ("empty.jpg", b"")}}, 400, "empty"),
        ({"files": {"photo": ("big.jpg", bytes(21 << 20))}}, 413, "20 MB"),
        ({"files": {"photo": (None, "lake.jpg")}}, 400, "file upload"),
        ({"content": b"x", "headers": {"Content-Type": "multipart/form-data"}}, 400, "malformed"),
    ],
)
def test_a_bad_request_gets_its_cause(server, request_, status, cause):
    response = server.http.post("/api/poems", **request_)
    assert (response.status_code, cause in response.json()["error"]) == (status, True), (
        response.text
    )


def test_unknown_poems_and_bad_waits_are_refused(server):
    assert server.http.get("/api/poems/nothing?wait=5").status_code == 404
    assert server.http.post("/api/poems/nothing/votes", json={"value": 1}).status_code == 404
    assert server.http.get("/api/poems/nothing?wait=nan").status_code == 400


def test_a_vote_is_counted_once_and_can_be_changed_or_taken_back(server):
    def votes():
        figures = server.http.get("/api/stats").json()
        return figures["up"] - before["up"], figures["down"] - before["down"]

    id_ = server.write(json={"theme": "明月"})["id"]
    before = server.http.get("/api/stats").json()
    for value, counted in ((1, (1, 0)), (1, (1, 0)), (-1, (0, 1)), (0, (0, 0))):
        assert server.http.post(f"/api/poems/{id_}/votes", json={"value": value}).status_code == 200
        assert votes() == counted
    for value in (2, True, "1", None):
        assert server.http.post(f"/api/poems/{id_}/votes", json={"value": value}).status_code == 400


def test_figures_across_chats_need_the_admin_token(server, telegram):
    def stats(token):
        return server.http.get("/api/stats", headers={"Authorization": f"Bearer {token}"})

    telegram.ask(telegram.new_id(), text="明月")
    assert stats(ADMIN_TOKEN).json()["poems"] > server.http.get("/api/stats").json()["poems"]
    assert stats("guess").status_code == 401


def test_poems_are_checked_and_segmented(server):
    report = server.http.post("/api/check", json={"text": STORK_TOWER}).json()
    assert (report["ok"], report["rhyme"], report["tones"][1]) == (True, "下平十一尤", "平平仄仄平")
    words = server.http.post("/api/segment", json={"text": "黄河入海流"}).json()["words"]
    assert words == [["黄河", "入海", "流"]]
    assert server.http.post("/api/check", json={"text": "hello"}).status_code == 400


def test_the_probes_answer(server):
    server.write(json={"theme": "明月"})
    assert [server.http.get(path).status_code for path in ("/healthz", "/readyz")] == [200, 200]
    public = server.http.get("/metrics").text
    assert ("\npoetbot_workers 1.0\n" in public, "poems_total" in public) == (True, False)


def test_prometheus_can_read_the_metrics_and_erasing_lowers_no_counter(server):
    def metrics():
        families = text_string_to_metric_families(server.http.get("/metrics", headers=admin).text)
        return {(s.name, *s.labels.values()): s.value for f in families for s in f.samples}

    admin = {"Authorization": f"Bearer {ADMIN_TOKEN}"}
    before = metrics()
    server.http.delete(f"/api/poems/{server.write(json={'theme': '雪'})['id']}", headers=admin)
    after = metrics()
    for name in (("poetbot_poems_total",), ("poetbot_poem_seconds_bucket", "131.072")):
        assert after[name] == before[name] + 1
