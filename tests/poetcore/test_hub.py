"""Downloading and mending, with the hub's own client, a hub on loopback and small files."""

import hashlib
import os
import signal
import subprocess
import sys
import threading
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
import torch
from huggingface_hub import constants

from poetcore.cli import main
from poetcore.errors import ModelLoadingError, ModelUnavailableError
from poetcore.themes import hub
from poetcore.themes.siglip import SIDE, Siglip
from tests.support.bot_api import eventually

FILES = {hub.TOKENIZER: b"{}", hub.WEIGHTS: bytes(range(256)) * 4096}
SHA256 = {name: hashlib.sha256(data).hexdigest() for name, data in FILES.items()}
DAMAGE = {
    "cut short": lambda data: data[:-1000],
    "zeroed": lambda data: data[:20_000].ljust(len(data), b"\0"),
}
PIXELS = [np.zeros((SIDE, SIDE, 3), np.uint8)]


class Handler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.name = self.path.rpartition("/")[2]
        if self.name not in FILES:
            return self.send_error(404)
        self.send_response(200)
        self.send_header("X-Repo-Commit", hub.REVISION)
        self.send_header("ETag", SHA256[self.name])
        self.send_header("Content-Length", str(len(FILES[self.name])))
        self.end_headers()

    def do_GET(self):
        self.do_HEAD()
        if self.name in FILES:
            self.server.asked.append(self.name)
            self.server.flowing.wait()
            self.wfile.write(FILES[self.name])

    def log_message(self, *_):
        pass


@pytest.fixture
def site(tmp_path, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.asked, server.flowing = [], threading.Event()
        server.flowing.set()
        url = f"http://127.0.0.1:{server.server_port}"
        template = url + "/{repo_id}/resolve/{revision}/{filename}"
        settings = {"HF_ENDPOINT": url, "HF_HOME": tmp_path, "HF_HUB_CACHE": tmp_path}
        for name, value in (settings | {"NO_PROXY": "127.0.0.1", "HF_HUB_OFFLINE": 0}).items():
            monkeypatch.setenv(name, str(value))
        monkeypatch.setattr(constants, "ENDPOINT", url)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(hub, "_SHA256", SHA256)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.flowing.set()
        server.shutdown()


@pytest.fixture(params=DAMAGE)
def damaged(site, request):
    weights = hub.download() / hub.WEIGHTS
    weights.write_bytes(DAMAGE[request.param](FILES[hub.WEIGHTS]))
    site.asked.clear()
    return weights


def test_a_missing_model_is_reported_and_then_downloaded_once(site):
    with pytest.raises(ModelUnavailableError, match="not here yet"):
        hub.verify()
    assert hub.locate() == hub.download() == hub.verify()
    assert site.asked == list(FILES)


def test_a_damaged_file_is_found_and_download_mends_it(site, damaged, capsys):
    with pytest.raises(ModelUnavailableError, match=r"model\.safetensors is damaged"):
        hub.verify()
    main(["download"])
    assert "is whole" in capsys.readouterr().out
    assert (damaged.read_bytes() == FILES[hub.WEIGHTS], site.asked) == (True, [hub.WEIGHTS])


def test_offline_download_fails_with_the_cause(damaged, monkeypatch, capsys, caplog):
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(SystemExit, match="2"):
        main(["download"])
    assert "damaged: model.safetensors" in caplog.text
    assert "offline" in capsys.readouterr().err.lower()


@pytest.mark.parametrize("in_background", [False, True])
def test_loading_a_damaged_model_says_so(damaged, in_background):
    vision = Siglip(torch.device("cpu"))
    if in_background:
        vision.prepare_in_background()

    def refusal():
        with pytest.raises(ModelUnavailableError) as caught:
            vision.embed_pictures(PIXELS)
        if in_background:
            vision._preparing.join()
        return caught.type is not ModelLoadingError and str(caught.value)

    assert "is damaged. Run `poetcore download`" in eventually(refusal)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_stopped_download_leaves_no_partial_file(site, tmp_path, stop):
    site.flowing.clear()
    command = [sys.executable, "-m", "poetcore", "download"]
    # A shell starts a background job, such as this test run may be, with SIGINT ignored.
    heed = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen(command, start_new_session=True, preexec_fn=heed) as process:
        try:
            eventually(lambda: site.asked and list(tmp_path.rglob("*.incomplete")))
            os.killpg(process.pid, stop)
            eventually(lambda: not list(tmp_path.rglob("*.incomplete")), 20)
        finally:
            process.kill()


def test_what_a_power_cut_left_is_removed_by_the_next_download(site):
    weights = (hub.download() / hub.WEIGHTS).resolve()
    left = weights.rename(weights.with_suffix(".1234abcd.incomplete"))
    hub.locate()
    assert (weights.exists(), left.exists()) == (True, False)
