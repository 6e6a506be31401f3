import subprocess
import tempfile
from pathlib import Path

import pytest
from hypothesis import settings

from tests.support.bot_api import BotApi, eventually
from tests.support.server import Server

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


@pytest.fixture(scope="session")
def telegram():
    api = BotApi()
    yield api
    api.close()
    assert not api.refused


@pytest.fixture(scope="session")
def server(tmp_path_factory, telegram, vision_model):
    """One service for the tests that leave it as they found it."""
    with Server(tmp_path_factory.mktemp("service"), telegram) as running:
        yield running
    assert "Traceback" not in running.log, running.log


@pytest.fixture
def redis_url():
    # Not tmp_path, which can be too long for a socket.
    with tempfile.TemporaryDirectory() as folder:
        socket = Path(folder, "redis.sock")
        command = ["redis-server", "--port", "0", "--unixsocket", socket, "--save", ""]
        with subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL) as process:
            eventually(socket.exists)
            yield f"unix://{socket}"
            process.terminate()
