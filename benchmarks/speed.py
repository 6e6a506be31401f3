"""Times each feature through each interface. Run it on an idle machine:

.venv/bin/python -m benchmarks.speed
"""

import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

import numpy as np
import torch
from PIL import Image, ImageFilter

from poetcore import Poet, Request, check, segment
from poetcore.cards.painter import Painter
from poetcore.training.segmenter import LABELS, read_labels
from tests.support.bot_api import BotApi, eventually
from tests.support.server import Server
from tests.support.shared import STORK_TOWER, encoded

POETCORE = Path(sys.executable).with_name("poetcore")
FILE_POEMS = 10_000


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def latency(name: str, work: Callable[..., object], inputs: Iterable[object]) -> None:
    """The first input only warms up."""
    _, *times = [1000 * seconds(lambda given=given: work(given)) for given in inputs]
    print(f"| {name} | {np.median(times):,.1f} ms | {max(times):,.1f} ms | {len(times)} |")


def rate(name: str, count: int, work: Callable[[], object]) -> None:
    print(f"| {name} | {count / seconds(work):,.0f} poems/s | | {count:,} |")


def command(*arguments: object) -> None:
    result = subprocess.run([POETCORE, *map(str, arguments)], stdout=subprocess.DEVNULL)
    if result.returncode > 1:  # 1 is a poem that breaks the rules
        raise RuntimeError(f"poetcore {arguments} failed")


def photo(width: int, height: int) -> bytes:
    noise = Image.effect_noise((width, height), 60).filter(ImageFilter.BoxBlur(1))
    return encoded(noise.convert("RGB"), quality=90)


def time_reading(folder: Path) -> None:
    poems = [" ".join(map("".join, poem)) for poem in read_labels(LABELS / "test.txt")]
    latency("Python: `check`", check, poems)
    latency("Python: `segment`", segment, poems)
    path = folder / "poems.txt"
    path.write_text("\n\n".join(random.choices(poems, k=FILE_POEMS)).replace(" ", "\n"), "utf-8")
    for name in ("check", "segment"):
        latency(f"Command: `{name}`, cold", lambda name: command(name, STORK_TOWER), [name] * 8)
        rate(f"Command: `{name}`, a file", FILE_POEMS, lambda name=name: command(name, path))


def time_writing(poet: Poet, themes: list[str]) -> None:
    acrostics = [Request.of(acrostic=(theme * 4)[:4]) for theme in themes]
    latency("Python: an acrostic 七绝", poet.answer, acrostics)
    latency(
        "Python: rewriting a line", partial(poet.rewrite, poet.write(themes[0])), [1, 2, 3, 4] * 4
    )
    for form, effort in (
        ("七绝", "fast"),
        ("七绝", "default"),
        ("七绝", "best"),
        ("七律", "default"),
    ):
        requests = [Request.of(theme, form=form, effort=effort) for theme in themes]
        latency(f"Python: {form}, {effort} effort", poet.answer, requests)
    requests = [Request.of(theme, effort="fast") for theme in themes * 4]
    rate("Python: a list of 七绝, fast effort", len(requests), lambda: poet.write_all(requests))
    latency("Python: `recognize`, 640×480", poet.recognize, [photo(640, 480)] * 11)
    latency("Python: `recognize`, 12 megapixels", poet.recognize, [photo(4000, 3000)] * 11)
    painter, poem = Painter(), poet.write(themes[0])
    for name, data in (("on paper", None), ("12 megapixels", photo(4000, 3000))):
        latency(f"Python: a card, {name}", partial(painter.draw, poem), [data] * 11)
    latency("Command: `write`, cold", lambda theme: command("write", theme), themes[:4])
    latency("Command: `--help`", command, ["--help"] * 6)


def time_service(folder: Path, themes: list[str]) -> None:
    telegram, picture = BotApi(), photo(800, 600)
    with Server(folder, telegram) as server:
        eventually(lambda: "vision model is ready" in server.log, seconds=600)
        latency("HTTP: theme to poem", lambda theme: server.write(json={"theme": theme}), themes)
        latency(
            "HTTP: check",
            lambda body: server.http.post("/api/check", json=body),
            [{"text": STORK_TOWER}] * 51,
        )
        latency("Telegram: theme to card", lambda theme: telegram.ask(1, text=theme), themes)
        latency(
            "Telegram: photo to card",
            lambda data: telegram.ask(1, photo=telegram.photo(data)),
            [picture] * 11,
        )

        def backlog() -> None:
            for id_ in [server.submit(json={"theme": theme}) for theme in themes * 2]:
                server.outcome(id_)

        rate("HTTP: a backlog, one worker", 2 * len(themes), backlog)
    telegram.close()


def main() -> None:
    left, right = torch.randn(2048, 1024), torch.randn(1024, 2048)
    product = np.median([seconds(lambda: left @ right) for _ in range(20)])
    gigaflops = 2 * 2048 * 1024 * 2048 / product / 1e9
    print(f"A 2048×1024×2048 float32 product runs at {gigaflops:.0f} GFLOP/s.\n")
    print("| Work | Median | Slowest | Runs |\n|---|---|---|---|")
    poet = Poet.load()
    themes = random.Random(7).sample(sorted(poet.lexicon.themes), 31)
    with tempfile.TemporaryDirectory() as folder:
        time_reading(Path(folder))
        time_writing(poet, themes)
        time_service(Path(folder), themes)


if __name__ == "__main__":
    main()
