"""The service as on macOS, where a pool child is a new interpreter and not a fork."""

import os

from tests.support.bot_api import eventually
from tests.support.server import BLOCKED, Server, gone

# The default that billiard picks on macOS.
SPAWN = """
from billiard import context
context._default_context._default_context = context._concrete_contexts["spawn"]
"""


def test_a_spawned_pool_child_has_the_settings_and_the_log_and_writes(tmp_path, vision_model):
    (tmp_path / "sitecustomize.py").write_text(SPAWN)
    path = os.pathsep.join(filter(None, [str(tmp_path), os.environ.get("PYTHONPATH")]))
    with Server(tmp_path, PYTHONPATH=path, POETBOT_EFFORT="fast") as server:
        assert server.write(json={"theme": "明月"})["status"] == "done"
        assert "does not write on that" in server.write(json={"theme": BLOCKED})["error"]
        processes = server.descendants()
        [child] = (process for process in processes if "spawn_main" in " ".join(process.cmdline()))
        assert {"GOMP_SPINCOUNT", "OMP_WAIT_POLICY"} & set(child.environ())
    eventually(lambda: gone(processes))
    assert "INFO worker.studio: Job" in server.log
    assert "Traceback" not in server.log, server.log
