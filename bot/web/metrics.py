"""The service's state for Prometheus. It is read from Redis, so every front end gives the same."""

from collections.abc import Iterator
from dataclasses import dataclass

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily
from prometheus_client.metrics_core import Metric
from prometheus_client.registry import Collector

from worker.figures import Figures
from worker.store.calls import Usage
from worker.store.queue import Load

_OCTAVES = range(6, 18)  # of milliseconds: from 0.064 s to past a job's deadline


def _usage_metrics(usage: Usage) -> Iterator[Metric]:
    yield CounterMetricFamily("poetbot_llm_calls", "Calls to the large model", usage.calls)
    yield GaugeMetricFamily("poetbot_llm_calls_today", "Since midnight, UTC", usage.today)
    tokens = {"prompt": usage.prompt_tokens, "completion": usage.completion_tokens}
    for name, about, label, counts in (
        ("tokens", "Tokens, as the endpoint counts them", "kind", tokens),
        ("fallbacks", "Poems that the bundle wrote in its place", "cause", usage.fallbacks),
    ):
        family = CounterMetricFamily(f"poetbot_llm_{name}", about, labels=[label])
        for value, count in counts.items():
            family.add_metric([value], count)
        yield family


@dataclass(frozen=True)
class Metrics(Collector):
    load: Load
    # For the admin alone: all that has ever ended, and what is stored now.
    figures: tuple[Figures, Figures] | None
    usage: Usage | None = None  # of the large model; for the admin too

    def collect(self) -> Iterator[Metric]:
        for name, about, value in (
            ("workers", "Pool children that have their model", self.load.workers),
            ("open_jobs", "Jobs waiting or being written", self.load.open_jobs),
            ("unsent_replies", "Replies that Telegram does not have yet", self.load.unsent),
            ("photo_bytes", "The size of the waiting photos", self.load.photo_bytes),
        ):
            yield GaugeMetricFamily(f"poetbot_{name}", about, value)
        if self.usage:
            yield from _usage_metrics(self.usage)
        if not self.figures:
            return
        ever, stored = self.figures
        yield CounterMetricFamily("poetbot_poems", "Poems written", ever.poems)
        yield CounterMetricFamily("poetbot_failures", "Jobs that failed", ever.failed)
        yield CounterMetricFamily("poetbot_refusals", "Jobs whose input was bad", ever.refused)
        yield GaugeMetricFamily("poetbot_votes_up", "Votes that stand for", stored.up)
        yield GaugeMetricFamily("poetbot_votes_down", "Votes that stand against", stored.down)
        buckets = [(str(2**octave / 1000), ever.written_within(octave)) for octave in _OCTAVES]
        yield HistogramMetricFamily(
            "poetbot_poem_seconds",
            "From a job's acceptance to its poem",
            buckets=[*buckets, ("+Inf", ever.poems)],
            sum_value=ever.total_ms / 1000,
        )
