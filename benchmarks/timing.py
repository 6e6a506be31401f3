"""Takes times, and prints each as a row of a table beside its target."""

import time
from collections.abc import Callable, Iterable, Sequence
from functools import cache

import numpy as np
import torch
from PIL import Image, ImageFilter

from tests.support.shared import encoded

REFERENCE_GIGAFLOPS = 180  # of the two cores that the targets were set on


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


@cache
def gigaflops() -> float:
    left, right = torch.randn(2048, 1024), torch.randn(1024, 2048)
    threads = torch.get_num_threads()
    torch.set_num_threads(min(2, threads))  # a lone poem gains little from more
    took = float(np.median([seconds(lambda: left @ right) for _ in range(20)]))
    torch.set_num_threads(threads)
    return 2 * 2048 * 1024 * 2048 / took / 1e9


def scaled(milliseconds: float) -> float:
    return milliseconds * REFERENCE_GIGAFLOPS / gigaflops()


def row(name: str, measured: str, runs: int, target: str = "") -> None:
    print(f"| {name} | {measured} | {runs:,} | {target} |", flush=True)


def times_of(work: Callable[..., object], inputs: Iterable[object]) -> list[float]:
    """In milliseconds. The first input only warms up."""
    return [1000 * seconds(lambda given=given: work(given)) for given in inputs][1:]


def latency(name: str, times: Sequence[float], *most: float, scale: bool = True) -> float:
    """`most` is the target for the median, and then for the 99th percentile. Gives the median."""
    found = np.percentile(times, [50, 99], method="higher")
    limits = [scaled(limit) if scale else limit for limit in most]
    target = "; ".join(f"≤ {limit:,.0f} ms" for limit in limits)
    missed = any(own > limit for own, limit in zip(found, limits, strict=False))
    measured = "; ".join(f"{own:,.{int(own < 10)}f} ms" for own in found)
    row(name, measured, len(times), target + " **missed**" * missed)
    return float(found[0])


def rate(name: str, count: int, took: float, least: float = 0) -> None:
    """`least` is the target, already scaled if it should be."""
    target = f"≥ {least:,.0f}/s" + " **missed**" * (count / took < least) if least else ""
    row(name, f"{count / took:,.0f}/s", count, target)


def photo(width: int, height: int) -> bytes:
    """Coloured noise, as dense as a phone's JPEG: a third of a byte for each pixel."""
    bands = [Image.effect_noise((width, height), 40).filter(ImageFilter.BoxBlur(1)) for _ in "RGB"]
    return encoded(Image.merge("RGB", bands), quality=90)
