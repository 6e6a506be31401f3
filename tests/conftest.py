import subprocess
from pathlib import Path

import pytest
from hypothesis import settings

from poetcore.bundle import Bundle
from tests.support.bot_api import BotApi
from tests.support.server import Server, bare_redis

FIRST_RELEASE = "01a7fc8"

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def poet():
    from poetcore import Poet

    return Poet.load(device="cpu")


@pytest.fixture(scope="session")
def vision_model(poet):
    """Downloads it if need be, so that no test's deadline includes that."""
    from tests.support.shared import crescent_moon

    poet.recognize(crescent_moon())


def _bot_api():
    api = BotApi()
    yield api
    api.close()
    assert not api.refused


telegram = pytest.fixture(_bot_api, scope="session", name="telegram")
own_telegram = pytest.fixture(_bot_api, name="own_telegram")  # for a test with its own service
module_telegram = pytest.fixture(_bot_api, scope="module", name="module_telegram")


@pytest.fixture(scope="session")
def server(tmp_path_factory, telegram, vision_model):
    """One service for the tests that leave it as they found it."""
    with Server(tmp_path_factory.mktemp("service"), telegram) as running:
        yield running
    assert "Traceback" not in running.log, running.log


@pytest.fixture
def redis_url():
    with bare_redis() as url:
        yield url


@pytest.fixture(scope="session")
def released_bundle(tmp_path_factory):
    """The format-1 bundle of the first release, from git's history."""
    command = ["git", "archive", f"{FIRST_RELEASE}:poetcore/bundled"]
    archive = subprocess.run(command, capture_output=True, cwd=Path(__file__).parents[1])
    if archive.returncode:
        pytest.skip("this checkout lacks the first release's commit")
    folder = tmp_path_factory.mktemp("released")
    subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
    return Bundle.open(folder)


@pytest.fixture(scope="session")
def released_poet(released_bundle, poet):
    return type(poet).load(released_bundle.folder, device="cpu", vision=poet.vision)
