"""Times several processes that share a device, as a worker's pool children do."""

import multiprocessing
import os
import random
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from multiprocessing.synchronize import Barrier

import torch

from benchmarks.timing import photo, rate, seconds
from poetcore import Poet, Request

_MOST_PROCESSES = 12
_ROUNDS = 3

_poet = cache(Poet.load)


def _write(themes: list[str]) -> None:
    _poet().write_all([Request.of(theme, effort="fast") for theme in themes])


def _recognize(photos: list[bytes]) -> None:
    _poet().recognize_all(photos)


def _warm_up(ready: Barrier, themes: list[str], photos: list[bytes]) -> None:
    torch.set_num_threads(1)
    _write(themes)
    _recognize(photos)
    ready.wait()


def time_fleet(poet: Poet, themes: list[str]) -> None:
    processes, on_gpu = min(_MOST_PROCESSES, os.cpu_count() or 1), poet.device.type == "cuda"
    words = random.choices(themes, k=poet.batch_size("fast"))
    photos = [photo(640, 480)] * (128 if on_gpu else 4)
    context = multiprocessing.get_context("spawn")  # CUDA does not survive a fork
    start = context.Barrier(processes), words, photos
    with ProcessPoolExecutor(processes, context, _warm_up, start) as pool:
        list(pool.map(abs, range(processes)))

        def time(name: str, work: Callable[..., None], batch: list, least: int) -> None:
            batches = [batch] * (_ROUNDS * processes)
            took = seconds(lambda: list(pool.map(work, batches)))
            count = len(batch) * len(batches)
            rate(f"{processes} processes: {name}", count, took, least * on_gpu)

        time("lists of 七绝, fast effort", _write, words, 1000)
        time("`recognize_all`, 640×480", _recognize, photos, 500)
