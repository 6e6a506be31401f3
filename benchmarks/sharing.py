"""Times one worker, and then two that share the machine's cores. Run it on an idle machine:

.venv/bin/python -m benchmarks.sharing
"""

import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

from benchmarks.timing import latency, times_of
from tests.support.bot_api import eventually
from tests.support.server import Server, bare_redis

_POEMS = 12
_SET_UPS = {  # workers, and the pool children of each
    "One worker": (1, 1),
    "Two workers": (2, 1),
    "`POETBOT_CONCURRENCY=2`": (1, 2),
}


def _time(name: str, folder: Path, workers: int, children: int) -> None:
    with bare_redis() as url, ExitStack() as stack:

        def start(part: str, *arguments: str) -> Server:
            settings = {"REDIS_URL": url, "POETBOT_CONCURRENCY": str(children)}
            return stack.enter_context(Server(folder / part, None, arguments, **settings))

        def loaded() -> int:
            time.sleep(0.2)
            logs = "".join(worker.log for worker in started)
            return min(logs.count("is loaded on"), logs.count("vision model is ready"))

        def client(number: int) -> list[float]:
            time.sleep(0.1 * number)  # or one pool child would take both jobs
            bodies = [{"theme": "明月", "form": "七绝", "seed": n} for n in range(_POEMS + 1)]
            return times_of(lambda body: front.write(json=body)["lines"], bodies)

        started = [start(f"worker{n}", "worker") for n in range(workers)]
        front, clients = start("front", "serve", "--no-worker"), workers * children
        eventually(lambda: loaded() == clients, seconds=600)
        with ThreadPoolExecutor(clients) as pool:
            times = [took for own in pool.map(client, range(clients)) for took in own]
        latency(f"{name}: 七绝, {clients} at a time", times)


def main() -> None:
    print("| Work | Median; 99th percentile | Runs | Target |\n|---|---|---|---|")
    for name, counts in _SET_UPS.items():
        with tempfile.TemporaryDirectory() as folder:
            _time(name, Path(folder), *counts)


if __name__ == "__main__":
    main()
