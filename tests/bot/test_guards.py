"""What a stranger cannot do to the web's figures and storage. The tests write the poems."""

import gzip
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import replace

import pytest
from redis import Redis

from bot.settings import Settings
from bot.web.visitors import client_address
from poetcore.request import MAX_PHOTO_BYTES
from tests.support.jobs import MOON, WRITER, WRITTEN
from tests.support.server import ADMIN_TOKEN, UNLIMITED, Server, bare_redis
from tests.support.shared import FAULTY
from worker.jobs import Origin
from worker.store.claims import Claims
from worker.store.queue import Queue, connect
from worker.store.votes import Votes

POEMS = 15
ADMIN = {"Authorization": f"Bearer {ADMIN_TOKEN}"}


@contextmanager
def front_end(folder, **settings):
    """With the product's own defaults, but for `settings`."""
    defaults = dict.fromkeys([*UNLIMITED, "POETBOT_BEHIND_PROXY"], "")
    with bare_redis() as url:
        settings = defaults | settings | {"REDIS_URL": url}
        with Server(folder, None, ["serve", "--no-worker"], **settings) as server:
            yield server
    assert "Traceback" not in server.log, server.log


@pytest.fixture(scope="module")
def local(tmp_path_factory):
    with front_end(tmp_path_factory.mktemp("local")) as server:
        yield server


@pytest.fixture(scope="module")
def proxied(tmp_path_factory):
    settings = {
        "POETBOT_HOSTS": "https://Poems.example/, 诗.example",
        "POETBOT_ADDRESS_POEMS": str(POEMS),
    }
    with front_end(tmp_path_factory.mktemp("proxied"), **settings) as server:
        yield server


def ask(server, address="", cookie="", **headers):
    headers |= {"X-Forwarded-For": address, "Cookie": f"visitor={cookie}"}
    return server.http.post("/api/poems", json={"theme": "雪"}, headers=headers)


def new_cookie(server, old=""):
    return server.http.get("/", headers={"Cookie": f"visitor={old}"}).cookies.get("visitor")


def write_all(server):
    written = WRITTEN._replace(poem=replace(WRITTEN.poem, choices={"明月": []}))
    with closing(Claims(server.environment["REDIS_URL"])) as claims:
        for job in claims.claim(500).jobs:
            claims.succeed(job.id, WRITER, written)


def new_voters(server, answers):
    """How many people a vote on each of these poems adds."""
    write_all(server)
    before = server.http.get("/api/stats").json()["voters"]
    for answer in answers:
        path = f"/api/poems/{answer.json()['id']}/votes"
        server.http.post(path, json={"value": -1}).raise_for_status()
    return server.http.get("/api/stats").json()["voters"] - before


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({}, 202),
        ({"Host": "localhost:9000", "Origin": "http://localhost:9000"}, 202),
        ({"Host": "[::1]:9000", "Sec-Fetch-Site": "same-origin"}, 202),
        ({"Origin": "https://other.example"}, 403),
        ({"Origin": "null"}, 403),
        ({"Host": "localhost:9000", "Origin": "http://localhost:9001"}, 403),
        ({"Sec-Fetch-Site": "same-site"}, 403),
        ({"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Mode": "navigate"}, 403),
        ({"Host": "other.example", "Origin": "http://other.example"}, 403),
        ({"Host": "localhost.other.example"}, 403),
        ({"Host": "front"}, 403),
        ({"Host": "[x"}, 403),
    ],
)
def test_only_our_own_page_and_programs_can_ask(local, headers, status):
    assert ask(local, **headers).status_code == status
    mending = local.http.post("/api/mend", json={"text": FAULTY}, headers=headers)
    assert mending.status_code == status


def test_links_and_probes_pass_and_a_foreign_host_reads_nothing(local):
    link = {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Mode": "navigate"}
    assert local.http.get("/", headers=link).status_code == 200
    paths = {"/healthz": 200, "/readyz": 503, "/telegram": 404, "/": 403, "/api/stats": 403}
    foreign = {"Host": "other.example"}
    assert {path: local.http.get(path, headers=foreign).status_code for path in paths} == paths


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "poems.example", "Origin": "https://poems.example"}, 202),
        ({"Origin": "https://poems.example"}, 202),
        ({"Host": "诗.example".encode("idna").decode()}, 202),
        ({"Host": "poems.example", "Origin": "https://other.example"}, 403),
        ({"Host": "other.example"}, 403),
    ],
)
def test_a_proxy_may_keep_or_change_the_host_that_the_operator_named(proxied, headers, status):
    assert ask(proxied, "192.0.2.1", **headers).status_code == status


def test_only_a_cookie_that_we_signed_is_a_visitor(proxied):
    ours = new_cookie(proxied)
    invented = ["abc", f"x{ours}", ours[:-1], "."]
    assert new_cookie(proxied, ours) is None
    assert all(new_cookie(proxied, cookie) for cookie in invented)
    assert new_voters(proxied, [ask(proxied, "192.0.2.2", cookie) for cookie in invented]) == 1
    assert new_voters(proxied, [ask(proxied, f"192.0.2.{n}", ours) for n in (2, 3)]) == 1


def test_one_client_is_a_few_voters_whatever_cookies_and_headers_it_sends(local):
    cookies = [new_cookie(local) for _ in range(30)]
    with ThreadPoolExecutor(10) as pool:
        answers = list(pool.map(lambda n: ask(local, f"192.0.2.{n}", cookies[n]), range(30)))
    assert new_voters(local, answers) == Settings().address_visitors + 1
    assert local.log.count("X-Forwarded-For was ignored") == 1


def test_an_address_has_an_allowance_and_so_has_an_ipv6_customer(proxied):
    answers = [ask(proxied, f"192.0.2.{n}, 2001:db8:0:{n:x}::{n}") for n in range(POEMS + 1)]
    assert [answer.status_code for answer in answers] == [202] * POEMS + [429]
    assert 3600 < int(answers[-1].headers["Retry-After"]) <= 24 * 3600 / POEMS
    assert new_voters(proxied, answers[:-1]) == 1
    headers = {"X-Forwarded-For": "2001:db8::1", "Accept-Language": "zh"}
    again = proxied.http.post(f"/api/poems/{answers[0].json()['id']}/again", headers=headers)
    assert (again.status_code, "分钟再试" in again.json()["error"]) == (429, True)
    assert proxied.http.post("/api/mend", json={"text": FAULTY}, headers=headers).status_code == 429
    assert ask(proxied, "2001:db8:0:100::1").status_code == 202


@pytest.mark.parametrize(
    ("settings", "peer", "client"),
    [
        ({}, "127.0.0.1", "127.0.0.1"),
        ({"POETBOT_WEBHOOK_URL": "https://poems.example"}, "::ffff:127.0.0.1", "198.51.100.9"),
        ({"POETBOT_WEBHOOK_URL": "https://poems.example"}, "10.0.0.2", "10.0.0.2"),
        ({"POETBOT_HOSTS": "poems.example", "POETBOT_BEHIND_PROXY": "no"}, "::1", "::1"),
        ({"POETBOT_BEHIND_PROXY": "true"}, "10.0.0.2", "198.51.100.9"),
        ({"POETBOT_BEHIND_PROXY": "true"}, "2a00::1", "2a00::1"),
        ({"POETBOT_PROXIES": "2a00::/32, 198.51.100.0/24"}, "2a00::1", "2001:db8::7"),
    ],
)
def test_a_forwarded_address_is_believed_only_from_the_operators_proxy(settings, peer, client):
    forwarded = "192.0.2.66, [2001:db8::7]:5000, 198.51.100.9"
    assert str(client_address(peer, forwarded, Settings(**settings))) == client


async def test_a_visitor_of_the_first_release_can_read_their_poem_and_take_back_their_vote(local):
    async with connect(local.environment["REDIS_URL"]) as redis:
        queue = await Queue.open(redis)
        author = queue.keyed_hash("visitor", ascii("unsigned"))
        await queue.submit("earlier", MOON, Origin("web", "web", author))
        write_all(local)
        await Votes(redis).cast("earlier", "web", author, 1)
    old = {"Cookie": "visitor=unsigned"}
    assert local.http.get("/api/poems/earlier", headers=old).json()["votes"]["up"] == 1
    vote = local.http.post("/api/poems/earlier/votes", json={"value": 0}, headers=old)
    assert vote.json() == {"value": 0, "up": 0, "down": 0}


def test_a_full_store_refuses_keeps_what_it_has_and_costs_no_allowance(tmp_path):
    with front_end(tmp_path, POETBOT_WEB_POEMS="3", POETBOT_ADDRESS_POEMS="5") as server:
        with ThreadPoolExecutor(4) as pool:
            answers = list(pool.map(lambda _: ask(server), range(4)))
        assert sorted(answer.status_code for answer in answers) == [202, 202, 202, 503]
        ids = [answer.json()["id"] for answer in answers if answer.is_success]
        write_all(server)
        for _ in range(3):
            assert "no room for more poems" in ask(server).json()["error"]
        assert [server.outcome(id_)["status"] for id_ in ids] == ["done"] * 3
        server.http.delete(f"/api/poems/{ids[0]}", headers=ADMIN)
        assert ask(server).status_code == 202
        with Redis.from_url(server.environment["REDIS_URL"]) as redis:
            redis.config_set("maxmemory", 1)
        assert "full" in ask(server, "", new_cookie(server)).json()["error"]


@pytest.mark.parametrize("kind", ["application/json", "multipart/form-data; boundary=x"])
@pytest.mark.parametrize("path", ["/api/poems", "/api/check"])
@pytest.mark.parametrize("encoding", ["gzip", "deflate"])
def test_a_body_that_does_not_decompress_is_bad_input(local, path, kind, encoding):
    headers = {"Content-Encoding": encoding, "Content-Type": kind}
    answer = local.http.post(path, content=b"\xff plain text", headers=headers)
    assert (answer.status_code, "Content-Encoding" in answer.json()["error"]) == (400, True)


def test_a_compressed_body_is_read_whole_and_within_the_limit(local):
    def status(content):
        headers = {"Content-Encoding": "gzip"}
        return local.http.post("/api/poems", content=content, headers=headers).status_code

    whole = gzip.compress('{"theme": "雪"}'.encode())
    assert [status(body) for body in (whole, whole[:15], gzip.compress(bytes(1 << 20)))] == [
        202,
        400,
        413,
    ]


@pytest.mark.parametrize(("over", "status"), [(0, 202), (1, 413)])
def test_a_photo_may_be_as_large_as_the_limit_and_no_larger(local, over, status):
    write_all(local)  # so that its share of the queue is free
    files = {"photo": bytes(MAX_PHOTO_BYTES + over)}
    assert local.http.post("/api/poems", files=files).status_code == status


@pytest.mark.parametrize(
    ("path", "body", "name"),
    [
        ("/api/poems", {"json": {"theme": "雪", "Rhyme": "尤"}}, "Rhyme"),
        ("/api/poems", {"files": {"image": b"x"}, "data": {"theme": "雪"}}, "image"),
        ("/api/poems/any/again", {"json": {"rewrite": 2}}, "rewrite"),
        ("/api/poems/any/votes", {"json": {"value": -1, "why": "dull"}}, "why"),
        ("/api/check", {"json": {"text": "白日依山尽", "{books}": "xinyun"}}, "{books}"),
    ],
)
def test_an_unknown_field_is_named(local, path, body, name):
    answer = local.http.post(path, **body)
    assert (answer.status_code, f"no field {name}." in answer.json()["error"]) == (400, True)
