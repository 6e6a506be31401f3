"""Celery reaches the same Redis as the store, with the same checks."""

import socket
import subprocess
from contextlib import contextmanager

import pytest
import redis
from kombu.exceptions import OperationalError

from tests.support.server import bare_redis
from worker.broker import WRITE_TASK, create_app
from worker.settings import WorkerSettings
from worker.store.layout import TASKS

PASSWORD = "p%3Bw"  # a ; would begin another broker's address, to kombu


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@pytest.fixture(scope="module")
def keys(tmp_path_factory):
    """An operator's own authority, and its certificate for localhost."""
    folder = tmp_path_factory.mktemp("keys")
    new = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes"
    for options in (
        "-subj /CN=authority -keyout ca.key -out ca.pem -addext keyUsage=keyCertSign",
        "-subj /CN=redis -keyout redis.key -out redis.pem -CA ca.pem -CAkey ca.key "
        "-addext subjectAltName=DNS:localhost -addext basicConstraints=CA:false",
    ):
        subprocess.run(f"{new} {options}".split(), cwd=folder, check=True, capture_output=True)
    return folder


@pytest.fixture(scope="module")
def places(keys):
    """One Redis with a password, by three routes."""
    plain, tls = free_port(), free_port()
    options = f"--bind 127.0.0.1 --port {plain} --tls-port {tls} --tls-auth-clients no".split()
    options += ["--tls-cert-file", keys / "redis.pem", "--tls-key-file", keys / "redis.key"]
    with bare_redis(*options, "--requirepass", "p;w") as url:
        yield {"plain": plain, "tls": tls, "unix": url, "ca": keys / "ca.pem", "pw": PASSWORD}


@contextmanager
def broker(url):
    with create_app(WorkerSettings(redis_url=url), publishing=True) as app:
        yield app


@pytest.mark.parametrize(
    "url",
    [
        "redis://:{pw}@127.0.0.1:{plain}?db=2",
        "redis://:p;w@127.0.0.1:{plain}/3?protocol=2",
        "redis://default:{pw}@127.0.0.1:{plain}/1?db=4&protocol=3&health_check_interval=10",
        "redis://127.0.0.1:{plain}?password={pw}&client_name=poet&socket_keepalive=true",
        "redis://:{pw}@127.0.0.1:{plain}?max_connections=9&socket_timeout=4&retry_on_timeout=yes",
        "{unix}?db=5&password={pw}&health_check_interval=10",
        "rediss://:{pw}@localhost:{tls}/6?ssl_ca_certs={ca}&protocol=2",
    ],
)
def test_a_task_goes_through_the_database_that_the_store_uses(places, url):
    url = url.format(**places)
    with broker(url) as app, redis.Redis.from_url(url) as store:
        sent = app.send_task(WRITE_TASK)
        assert store.llen(TASKS) == 1
        with app.connection_for_read() as connection, connection.SimpleQueue(TASKS) as tasks:
            (task := tasks.get(timeout=10)).ack()
        assert task.headers["id"] == sent.id


@pytest.mark.parametrize(
    "url", ["rediss://:{pw}@localhost:{tls}", "rediss://:{pw}@127.0.0.1:{tls}?ssl_ca_certs={ca}"]
)
def test_no_password_goes_to_an_unknown_authority_or_the_wrong_host(places, url):
    def logins():
        calls = store.info("commandstats")
        return [calls.get(f"cmdstat_{name}", {}).get("calls") for name in ("auth", "hello")]

    with redis.Redis.from_url("{unix}?password={pw}".format(**places)) as store:
        before = logins()
        with (
            broker(url.format(**places)) as app,
            app.connection_for_write() as connection,
            pytest.raises(OperationalError, match="certificate verify failed"),
        ):
            connection.ensure_connection(max_retries=0)
        assert logins() == before
