import os
import re
import subprocess
import sys
import time

import pytest
import torch

from tests.support.bot_api import eventually
from worker import cores
from worker.cores import FreeCores
from worker.settings import WorkerSettings
from worker.studio import Arm, Studio

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="it needs Linux's OpenMP or cores")


def spin_count(**settings):
    """As torch's own OpenMP reports it."""
    code = "from worker.cores import shorten_spinning; shorten_spinning(); import torch"
    clean = {name: value for name, value in os.environ.items() if "OMP_" not in name}
    environment = clean | {"OMP_DISPLAY_ENV": "verbose"} | settings
    ran = subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True)
    return int(re.search(rb"GOMP_SPINCOUNT = '(\d+)'", ran.stderr)[1])


@linux_only
def test_torchs_threads_spin_briefly_unless_the_operator_chose_otherwise():
    assert (spin_count(), spin_count(OMP_WAIT_POLICY="passive")) == (2000, 0)


@linux_only
def test_cores_that_other_processes_keep_busy_are_not_counted():
    spinners = []
    try:
        for core in os.sched_getaffinity(0):
            spinners.append(subprocess.Popen([sys.executable, "-c", "while True: pass"]))
            os.sched_setaffinity(spinners[-1].pid, {core})
        free = FreeCores(64)
        eventually(lambda: time.sleep(0.05) or free.count() == 1, 10)
    finally:
        for spinner in spinners:
            spinner.kill()
            spinner.wait()


def test_the_count_follows_the_load_and_stays_within_its_bounds(monkeypatch):
    seconds_and_spare = [(0, 0), (1, 7.9), (2, 9.8), (2.01, 9.8), (3, 9.9), (4, 12.7)]
    monkeypatch.setattr(cores, "_usage", map(cores._Usage._make, seconds_and_spare).__next__)
    free = FreeCores(4)
    assert [free.count() for _ in range(5)] == [4, 2, 2, 1, 3]


def test_a_worker_takes_a_thread_for_each_free_core_before_a_batch(poet, monkeypatch):
    studio, before = Studio([Arm(poet, "fast")], None, WorkerSettings()), torch.get_num_threads()
    monkeypatch.setattr(FreeCores, "count", lambda _: before + 1)
    try:
        studio.answer(None, [])
        assert torch.get_num_threads() == before + 1
    finally:
        torch.set_num_threads(before)
