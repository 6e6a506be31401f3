"""Times each feature through each interface. Run it on an idle machine:

.venv/bin/python -m benchmarks.speed [PART ...]
"""

import random
import sys
import tempfile
from pathlib import Path

from benchmarks import fleet, library, service
from benchmarks.timing import REFERENCE_GIGAFLOPS, gigaflops, scaled
from poetcore import Poet

PEERS = {"MixPoet": 165, "WMPoetry": 490}  # milliseconds for a 七绝, on the reference machine


def main(wanted: list[str]) -> None:
    poet = Poet.load()
    themes = random.Random(7).sample(sorted(poet.lexicon.themes), 200)
    parts = {
        "writing": lambda _: library.time_writing(poet, themes),
        "pictures": lambda _: library.time_pictures(poet),
        "fleet": lambda _: fleet.time_fleet(poet, themes),
        "commands": lambda folder: library.time_commands(folder, themes),
        "requests": lambda folder: service.time_requests(folder, themes),
        "backlog": lambda folder: service.time_backlog(folder, themes),
        "intake": lambda folder: service.time_intake(folder, themes),
    }
    if not set(wanted) <= set(parts):
        sys.exit(f"The parts are: {', '.join(parts)}.")
    peers = ", ".join(f"{name} {scaled(time):.0f} ms" for name, time in PEERS.items())
    print(f"Writing on {poet.device}. A 2048×1024×2048 float32 product: {gigaflops():.0f} GFLOP/s.")
    print(f"Targets and peers ({peers}) are scaled from {REFERENCE_GIGAFLOPS} GFLOP/s.\n")
    print("| Work | Median; 99th percentile | Runs | Target |\n|---|---|---|---|")
    for name in wanted or parts:
        with tempfile.TemporaryDirectory() as folder:
            parts[name](Path(folder))


if __name__ == "__main__":
    main(sys.argv[1:])
