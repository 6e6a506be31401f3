"""Times 20 requests to one worker whose large model takes 10 s to answer:

.venv/bin/python -m benchmarks.waiting
"""

import tempfile
import time
from pathlib import Path

from tests.support.bot_api import eventually
from tests.support.endpoint import GOOD, LINES, Endpoint
from tests.support.server import Server

_REQUESTS, _SECONDS = 20, 10


def _slowly(_: object) -> str:
    time.sleep(_SECONDS)
    return GOOD


def main() -> None:
    with (
        tempfile.TemporaryDirectory() as folder,
        Endpoint() as endpoint,
        Server(Path(folder), POETBOT_LLM_URL=endpoint.url) as server,
    ):
        server.wait_for_worker()
        eventually(lambda: "vision model is ready" in server.log or time.sleep(0.2), seconds=600)
        endpoint.default, started = _slowly, time.monotonic()
        ids = [server.submit(json={"theme": f"想家的第{n}个夜晚"}) for n in range(_REQUESTS)]
        endpoint.wait_for_calls(_REQUESTS)
        asked = time.monotonic()
        assert server.mend(text=" ".join(LINES))["status"] == "done"
        print(f"Another job, meanwhile: {time.monotonic() - asked:.2f} s")
        writers = [server.outcome(id_)["writer"] for id_ in ids]
        print(
            f"{writers.count('llm')} poems by the large model: {time.monotonic() - started:.1f} s"
        )


if __name__ == "__main__":
    main()
